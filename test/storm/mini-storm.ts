// Storm's routing, acking and supervision, in one process, for faults that take a real cluster
// minutes to stage. It speaks multilang to the real task runtime.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, Writable } from 'node:stream';
import type { Topology } from 'rxstorm';
import { onTestFinished } from 'vitest';
import { connectToParent } from '../../lib/multilang/child/parent.ts';
import { inspect } from '../../lib/storm/task/inspect.ts';
import type { Storage } from '../../lib/storm/task/redis.ts';
import { serve } from '../../lib/storm/task/serve.ts';
import type { Note } from '../../lib/storm/task/stamps.ts';
import { toStormTopology } from '../../lib/storm/translate.ts';

const later = () => new Promise((resolve) => setImmediate(resolve));

/** What Redis would hold. It outlives tasks, and clusters too if it is passed on. */
export class Memory {
  readonly stores = new Map<string, Map<string, unknown>>();
  notes: Note[] = [];

  storage(task: string, alive: () => boolean): Storage {
    const records = this.stores.get(task) ?? new Map<string, unknown>();
    this.stores.set(task, records);
    return {
      store: {
        open: async () => {},
        close: async () => {},
        load: async () => structuredClone([...records]),
        async commit(changes) {
          const copy = structuredClone(changes);
          await later();
          for (const [id, value] of alive() ? copy : []) {
            if (value === undefined) records.delete(id);
            else records.set(id, value);
          }
          await later();
        },
      },
      mail: {
        post: async (notes) => this.notes.push(...structuredClone(notes)),
        collect: async (sender) => {
          const own = this.notes.filter((note) => note.sender === sender);
          this.notes = this.notes.filter((note) => note.sender !== sender);
          return own;
        },
      },
    };
  }
}

interface Message {
  readonly command: string;
  readonly id: string;
  readonly msg: string;
  readonly anchors?: string[];
  readonly stream: string;
  readonly tuple: [route: number];
}

interface Root {
  readonly spout: Process;
  readonly id: string;
  open: number;
  settled: boolean;
}

interface Process {
  readonly component: string;
  readonly input: PassThrough;
  alive: boolean;
  /** For a spout: the commands that wait for its `sync`. */
  readonly commands: object[];
  stop?: () => void;
}

export class MiniStorm {
  readonly errors: string[] = [];
  readonly logs: string[] = [];
  /** How many batches each component has emitted. */
  readonly batches = new Map<string, number>();
  /** Sees each batch on its way. It may lose it, or have its trees time out while it goes on. */
  fault: (to: string) => 'lose' | 'time out' | undefined = () => undefined;
  readonly memory: Memory | undefined;
  private readonly build: () => Topology;
  private readonly manifest;
  private readonly graph;
  private readonly tasks: string[];
  private readonly processes = new Map<number, Process>();
  private readonly tuples = new Map<string, Root[]>();
  private readonly pidDir = mkdtempSync(join(tmpdir(), 'rxstorm-pids-'));
  private nextId = 0;

  constructor(build: () => Topology, memory: Memory | null = new Memory()) {
    this.build = build;
    this.memory = memory ?? undefined;
    this.manifest = { ...inspect(build().graph(), memory !== null), shells: [] };
    const { spouts, bolts } = toStormTopology(this.manifest, { command: '', script: '' });
    this.graph = new Map([...spouts, ...bolts].map(([id, { common }]) => [id, common]));
    this.tasks = this.manifest.components.flatMap(({ id, tasks }) => Array(tasks).fill(id));
    for (const taskId of this.tasks.keys()) void this.launch(taskId);
    onTestFinished(() => this.stop());
  }

  /** Ends a task as SIGKILL would, and starts it anew. */
  crash(component: string, taskIndex = 0) {
    const taskId = this.tasks.indexOf(component) + taskIndex;
    this.kill(this.processes.get(taskId)!);
    void this.launch(taskId);
  }

  stop() {
    for (const process of this.processes.values()) this.kill(process);
    rmSync(this.pidDir, { recursive: true, force: true });
  }

  private kill(process: Process) {
    process.alive = false;
    process.stop?.();
  }

  private async launch(taskid: number) {
    const component = this.tasks[taskid]!;
    const { streams, inputs } = this.graph.get(component)!;
    const process: Process = { component, input: new PassThrough(), alive: true, commands: [] };
    this.processes.set(taskid, process);
    const output = new Writable({
      write: (chunk: Buffer, _, done) => {
        const frames = chunk.toString().split('\nend\n').slice(0, -1);
        for (const frame of frames) if (process.alive) this.hear(process, JSON.parse(frame));
        done();
      },
    });
    const conf = {
      'topology.name': this.manifest.name,
      'topology.message.timeout.secs': this.manifest.timeout / 1000,
    };
    const context = {
      taskid,
      componentid: component,
      'task->component': Object.fromEntries(this.tasks.entries()),
      'stream->outputfields': Object.fromEntries(streams.map(([id, { fields }]) => [id, fields])),
    };
    this.write(process, { pidDir: this.pidDir, conf, context });
    if (inputs.length === 0) this.write(process, { command: 'activate', id: '' });
    const parent = await connectToParent({ input: process.input, output });
    const { stop } = serve(
      parent,
      { params: {}, redis: this.memory && 'redis://memory', components: this.manifest.components },
      async () => this.build(),
      async (_url, _name, task) => this.memory!.storage(task, () => process.alive),
    );
    process.stop = stop;
    if (!process.alive) stop();
  }

  private write(process: Process, message: object) {
    const frame = `${JSON.stringify(message)}\nend\n`;
    setImmediate(() => process.alive && process.input.write(frame));
  }

  private hear(process: Process, message: Message) {
    const { command, id } = message;
    if (command === 'error') this.errors.push(message.msg);
    else if (command === 'log') this.logs.push(message.msg);
    else if (command === 'emit') this.emit(process, message);
    else if (command === 'ack' || command === 'fail') this.settle(id, command);
    else if (command === 'sync' && this.graph.get(process.component)!.inputs.length === 0) {
      const next = process.commands.shift();
      if (next) this.write(process, next);
      else setTimeout(() => this.write(process, { command: 'next', id: '' }), 1);
    }
  }

  private emit(from: Process, { id, anchors, stream, tuple }: Message) {
    const roots: Root[] = anchors
      ? [...new Set<Root>(anchors.flatMap((anchor: string) => this.tuples.get(anchor)!))]
      : [{ spout: from, id, open: 0, settled: false }];
    for (const [to, { inputs }] of this.graph) {
      const input = inputs.find(([id]) => id.component === from.component && id.stream === stream);
      if (!input) continue;
      let targets = [...this.tasks.keys()].filter((taskId) => this.tasks[taskId] === to);
      let fault;
      if (input[1].fields) {
        targets = [targets[(31 + tuple[0]) % targets.length]!];
        this.batches.set(from.component, (this.batches.get(from.component) ?? 0) + 1);
        fault = this.fault(to);
      }
      for (const taskId of targets) {
        const tupleId = String(this.nextId++);
        this.tuples.set(tupleId, roots);
        for (const root of roots) root.open++;
        const message = { id: tupleId, comp: from.component, stream, task: 0, tuple };
        if (fault !== 'lose') this.write(this.processes.get(taskId)!, message);
        if (fault) for (const root of roots) this.tell(root, 'fail');
      }
    }
    for (const root of roots) if (root.open === 0) this.tell(root, 'ack');
  }

  private settle(tupleId: string, command: 'ack' | 'fail') {
    for (const root of this.tuples.get(tupleId)!) {
      if (--root.open === 0 || command === 'fail') this.tell(root, command);
    }
    this.tuples.delete(tupleId);
  }

  private tell(root: Root, command: 'ack' | 'fail') {
    if (!root.settled) root.spout.commands.push({ command, id: root.id });
    root.settled = true;
  }
}
