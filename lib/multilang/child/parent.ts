import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { isPlainObject, messageOf, show } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import { Roster } from '../../key/roster.ts';
import type { Logger, TaskContext } from '../../tuple/task.ts';
import { FrameReader } from '../codec/frame-reader.ts';
import { FrameWriter, toFrame } from '../codec/frame-writer.ts';
import { writeJson } from '../codec/write-json.ts';
import { checkFieldCount, fieldsOf } from '../fields.ts';
import {
  DEFAULT_STREAM,
  HEARTBEAT_STREAM,
  OWN_HOST,
  type Handshake,
  type SpoutCommand,
  type WireTuple,
} from '../protocol.ts';
import { divertOutput, loggerOn } from './logging.ts';

export interface ParentListener {
  /** For a bolt: a tuple or a tick, to ack or fail. Heartbeats are answered without it. */
  tuple?(tuple: WireTuple): void;
  /** For a spout: answer each with one `sync`. */
  command?(command: SpoutCommand): void;
  /** The input has ended, or, with an `error`, has broken. Nothing more is delivered. */
  end(error?: unknown): void;
}

export interface Pipes {
  readonly input: Readable;
  readonly output: Writable;
}

const SYNC = toFrame('{"command":"sync"}');
/** Milliseconds of synchronous work after which the parent hears of what has been done. */
const SLICE = 50;
const KEEPALIVE = 1000;
const MAX_LOG = 2 ** 20;

/**
 * Answers the handshake of the Storm worker, or other multilang host, that started this process.
 * From the moment of the call, what the process writes to stdout goes to the parent's log.
 */
export function connectToParent(pipes?: Pipes): Promise<Parent> {
  const { input, output } = pipes ?? { input: process.stdin, output: process.stdout };
  return new Parent(input, output, !pipes).greeted;
}

/**
 * A child's end of the protocol. Whatever would kill a Storm worker is refused here: an emit throws,
 * and an ack, fail or anchor of a tuple that is not open is left out.
 */
export class Parent {
  handshake!: Handshake;
  /** The declared fields of each output stream. */
  streams: ReadonlyMap<string, readonly string[]> = new Map();
  readonly logger: Logger = loggerOn((level, text) => this.log(level, text));
  /** The parent no longer reads. */
  gone = false;
  readonly greeted: Promise<Parent>;
  private readonly input: Readable;
  private readonly write: (text: string, done?: () => void) => boolean;
  private readonly writer: FrameWriter;
  private readonly open = new Roster<string, true>();
  /** What came before there was a listener, and the logs that must wait for the pid. */
  private early: unknown[] = [];
  private earlyLogs: string | undefined = '';
  private listener: ParentListener | undefined;
  private ending: { readonly error: unknown } | undefined;
  private greet!: (parent: Parent) => void;
  private refuse!: (error: unknown) => void;
  private sliceStart = 0;
  private paused = false;
  private congested = false;
  private keepalive: NodeJS.Timeout | undefined;

  constructor(input: Readable, output: Writable, divert: boolean) {
    this.input = input;
    this.write = output.write.bind(output);
    if (divert) divertOutput(output, (text) => this.log(2, text));
    this.writer = new FrameWriter((text) => {
      if (!this.write(text)) this.throttle(this.paused, true);
    });
    this.greeted = new Promise((resolve, reject) => {
      this.greet = resolve;
      this.refuse = reject;
    });
    const reader = new FrameReader((message) => this.receive(message));
    input.on('data', (chunk: Uint8Array) => {
      try {
        this.sliceStart = Date.now();
        reader.push(chunk);
      } catch (error) {
        this.end(error);
      }
    });
    input.on('end', () => this.end(undefined)).on('error', (error) => this.end(error));
    output
      .on('drain', () => this.throttle(this.paused, false))
      .on('error', () => {
        this.gone = true;
        this.end(undefined);
      });
  }

  /** Whether the parent is `shellBolt` or `shellSpout`. */
  get isOwnHost(): boolean {
    return this.handshake.conf[OWN_HOST] === true;
  }

  /** Where this process stands in the parent's topology. */
  get task(): TaskContext {
    const { conf, context } = this.handshake;
    const peers = Object.entries(context['task->component'] ?? {})
      .filter(([, component]) => component === context.componentid)
      .map(([id]) => Number(id));
    return {
      taskIndex: peers.filter((id) => id < context.taskid).length,
      taskCount: Math.max(peers.length, 1),
      component: context.componentid ?? '',
      taskId: context.taskid,
      config: conf,
      logger: this.logger,
      resource: undefined,
    };
  }

  /** Starts delivery, with whatever has come since the handshake. */
  listen(listener: ParentListener): void {
    this.listener = listener;
    for (const message of this.early.splice(0)) this.dispatch(message, listener);
    if (this.ending) listener.end(this.ending.error);
    else this.throttle(this.paused, this.congested);
  }

  /** A bolt's emit. Throws `UNDECLARED_STREAM`, `WRONG_FIELDS` or `UNSENDABLE`, and sends nothing. */
  emit(fields: readonly unknown[], anchors: readonly string[], stream = DEFAULT_STREAM): void {
    const { open } = this;
    const live = anchors.every((id) => open.has(id))
      ? anchors
      : anchors.filter((id) => open.has(id));
    this.sendEmit(`"anchors":${writeJson(live)},`, fields, stream);
  }

  /** A spout's emit, which is tracked if it has an `id`. Throws as `emit` does. */
  emitRoot(fields: readonly unknown[], id: unknown, stream = DEFAULT_STREAM): void {
    this.sendEmit(id === undefined ? '' : `"id":${writeJson(id)},`, fields, stream);
  }

  ack(id: string): void {
    if (this.open.delete(id))
      this.writer.sendFrames(toFrame(`{"command":"ack","id":${writeJson(id)}}`));
  }

  fail(id: string): void {
    if (this.open.delete(id)) this.writer.send({ command: 'fail', id });
  }

  sync(): void {
    this.writer.sendFrames(SYNC);
  }

  /** `level` is 0 (trace) to 4 (error). */
  log(level: number, text: string): void {
    const frame = toFrame(writeJson({ command: 'log', msg: text.slice(0, MAX_LOG), level }));
    if (this.earlyLogs === undefined) this.writer.sendFrames(frame);
    else this.earlyLogs += frame;
  }

  /** Shows an error in Storm's UI. */
  reportError(error: unknown): void {
    const text = (error instanceof Error && error.stack) || messageOf(error);
    this.writer.send({ command: 'error', msg: text.slice(0, MAX_LOG) });
  }

  /** For a bolt: stops or resumes reading. Heartbeats go unseen meanwhile, so it syncs unasked. */
  setPaused(paused: boolean): void {
    if (paused === this.paused) return;
    clearInterval(this.keepalive);
    if (paused) this.keepalive = setInterval(() => this.sync(), KEEPALIVE).unref();
    this.throttle(paused, this.congested);
  }

  /** Writes what has been sent now, and not at the end of the tick. */
  flush(): void {
    this.writer.flush();
  }

  /** Stops reading, and resolves once all that was sent has left the process. */
  close(): Promise<void> {
    this.ending ??= { error: undefined };
    clearInterval(this.keepalive);
    this.input.destroy();
    this.flush();
    return new Promise((resolve) => void this.write('', () => resolve()));
  }

  private sendEmit(head: string, fields: readonly unknown[], stream: string): void {
    checkFieldCount(fields, fieldsOf(this.streams, stream), fields);
    const target = stream === DEFAULT_STREAM ? '' : `"stream":${writeJson(stream)},`;
    this.writer.sendFrames(
      toFrame(
        `{"command":"emit",${head}${target}"tuple":${writeJson(fields)},"need_task_ids":false}`,
      ),
    );
  }

  private receive(message: unknown): void {
    if (this.ending) return;
    if (this.listener) this.dispatch(message, this.listener);
    else if (this.handshake) this.early.push(message);
    else this.shakeHands(message);
  }

  private dispatch(message: unknown, listener: ParentListener): void {
    const tuple = message as WireTuple;
    if (!Array.isArray(tuple?.tuple)) {
      if (isPlainObject(message)) listener.command?.(message as unknown as SpoutCommand);
    } else if (tuple.stream === HEARTBEAT_STREAM) {
      this.sync();
    } else {
      this.open.set(tuple.id, true);
      listener.tuple?.(tuple);
      // One chunk of input can be minutes of synchronous work, and silence looks like a hang.
      const now = Date.now();
      if (now - this.sliceStart < SLICE) return;
      this.sliceStart = now;
      this.sync();
      this.flush();
    }
  }

  private shakeHands(message: unknown): void {
    if (!isPlainObject(message) || !isPlainObject(message.context)) {
      throw noHandshake(`the first message was ${show(message)}`);
    }
    const handshake = { conf: {}, ...message } as unknown as Handshake;
    writeFileSync(join(handshake.pidDir, String(process.pid)), '');
    this.handshake = handshake;
    this.streams = new Map(Object.entries(handshake.context['stream->outputfields'] ?? {}));
    this.writer.send({ pid: process.pid, rxstorm: this.isOwnHost || undefined });
    this.writer.sendFrames(this.earlyLogs!);
    this.earlyLogs = undefined;
    this.flush();
    this.input.pause();
    this.greet(this);
  }

  private throttle(paused: boolean, congested: boolean): void {
    this.paused = paused;
    this.congested = congested;
    if (paused || congested) this.input.pause();
    else if (this.listener) this.input.resume();
  }

  private end(error: unknown): void {
    if (this.ending) return;
    this.ending = { error };
    if (this.handshake) return this.listener?.end(error);
    this.input.destroy();
    this.refuse(error ?? noHandshake('stdin ended first'));
  }
}

function noHandshake(what: string): StormError {
  const message = `expected a multilang handshake, but ${what}. Run this program as a shell component of Storm, or with shellBolt() or shellSpout().`;
  return new StormError('NO_HANDSHAKE', message);
}
