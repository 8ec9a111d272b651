import org.apache.storm.daemon.nimbus.Nimbus;
import org.apache.storm.daemon.supervisor.Supervisor;
import org.apache.storm.zookeeper.Zookeeper;

/** ZooKeeper, Nimbus and a Supervisor in one JVM, which starts sooner than three. */
public class Daemons {
    public static void main(String[] args) throws Exception {
        Zookeeper.mkInprocessZookeeper(args[0], Integer.parseInt(args[1]));
        Nimbus.main(new String[0]);
        Supervisor.main(new String[0]);
    }
}
