import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import net.minidev.json.JSONValue;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.IRichBolt;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** Storm's side of the race. It measures and reports as meter.mjs does. */
public class Race {
    /** What the last bolt has taken. All the executors share one JVM. */
    static long taken;

    /** Takes the topology's name and its conf as JSON, with the race's settings under "race". */
    @SuppressWarnings("unchecked")
    public static void main(String[] args) throws Exception {
        Map<String, Object> conf = (Map<String, Object>) JSONValue.parse(args[1]);
        Map<String, Object> race = (Map<String, Object>) conf.get("race");
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("lines", new Meter());
        if (race.get("work").equals("chain")) {
            builder.setBolt("pass", new Pass()).shuffleGrouping("lines");
            builder.setBolt("sink", new Sink()).shuffleGrouping("pass");
        } else {
            IRichBolt split = race.get("child") == null ? new Split() : new ShellSplit(race);
            builder.setBolt("split", split).shuffleGrouping("lines");
            builder.setBolt("count", new Count()).fieldsGrouping("split", new Fields("value"));
        }
        StormSubmitter.submitTopology(args[0], conf, builder.createTopology());
    }

    static class Meter extends BaseRichSpout {
        SpoutOutputCollector out;
        String[] lines;
        Path report;
        long warmUp, round, rounds, rate;
        long startedAt, nextMark, lastMark, ackedAtMark, emitted, acked, failed, firstAck;
        final List<Double> rates = new ArrayList<>();
        long[] latencies;
        int samples;
        boolean reported;

        @Override
        public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
            Map<?, ?> race = (Map<?, ?>) conf.get("race");
            this.out = out;
            report = Path.of((String) race.get("report"));
            warmUp = ((Number) race.get("warmUp")).longValue() * 1_000_000;
            round = ((Number) race.get("round")).longValue() * 1_000_000;
            rounds = ((Number) race.get("rounds")).longValue();
            rate = ((Number) race.get("rate")).longValue();
            latencies = new long[(int) (2 * rate * rounds * round / 1_000_000_000L)];
            try {
                lines = Files.readString(Path.of((String) race.get("text"))).split("\n");
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public void nextTuple() {
            if (rates.size() == rounds) {
                if (acked + failed == emitted && !reported) report();
                return;
            }
            long now = rate > 0 || emitted % 64 == 0 ? System.nanoTime() : 0;
            if (emitted == 0) startedAt = now;
            if (now != 0 && acked > 0 && now >= nextMark) mark(now);
            if (rate > 0 && emitted > (now - startedAt) * rate / 1_000_000_000L) return;
            out.emit(new Values(lines[(int) (emitted++ % lines.length)]), now);
        }

        void mark(long now) {
            if (lastMark != 0) rates.add((acked - ackedAtMark) * 1e9 / (now - lastMark));
            lastMark = now;
            ackedAtMark = acked;
            nextMark = now + round;
        }

        @Override
        public void ack(Object emittedAt) {
            if (acked++ == 0) {
                firstAck = ManagementFactory.getRuntimeMXBean().getUptime();
                nextMark = System.nanoTime() + warmUp;
            }
            if (lastMark != 0 && samples < latencies.length) {
                latencies[samples++] = System.nanoTime() - (Long) emittedAt;
            }
        }

        @Override
        public void fail(Object id) {
            failed++;
        }

        void report() {
            reported = true;
            Arrays.sort(latencies, 0, samples);
            double p99 = samples == 0 ? 0 : latencies[(int) (samples * 0.99)] / 1e6;
            long pid = ProcessHandle.current().pid();
            Map<String, Object> result =
                Map.of("rates", rates, "acked", acked, "p99", p99, "firstAck", firstAck, "pid", pid);
            try {
                Files.writeString(Path.of(report + ".taken"), taken + "\n");
                Files.writeString(report, JSONValue.toJSONString(result) + "\n");
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }
    }

    abstract static class Stage extends BaseRichBolt {
        OutputCollector out;

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector out) {
            this.out = out;
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }
    }

    static class Split extends Stage {
        @Override
        public void execute(Tuple line) {
            for (String word : line.getString(0).split(" ")) out.emit(line, new Values(word));
            out.ack(line);
        }
    }

    static class Count extends Stage {
        final Map<String, long[]> counts = new HashMap<>();

        @Override
        public void execute(Tuple word) {
            counts.computeIfAbsent(word.getString(0), key -> new long[1])[0]++;
            taken++;
            out.ack(word);
        }
    }

    static class Pass extends Stage {
        @Override
        public void execute(Tuple tuple) {
            out.emit(tuple, tuple.getValues());
            out.ack(tuple);
        }
    }

    static class Sink extends Stage {
        @Override
        public void execute(Tuple tuple) {
            taken++;
            out.ack(tuple);
        }
    }

    static class ShellSplit extends ShellBolt implements IRichBolt {
        ShellSplit(Map<String, Object> race) {
            super("node", (String) race.get("child"));
            changeChildCWD(false);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }
    }
}
