import { messageOf } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import { END, UNREADABLE, WAIT, type Feed, type Read, type Reader } from '../../spout/source.ts';
import { Charset } from './charset.ts';
import type { Chunk, Reading } from './chunk.ts';
import { decode, type Decoded } from './decode.ts';
import { divide, readFailed, type Input, type Position, type Selection } from './inputs.ts';
import { Intake } from './intake.ts';
import { markIn, type Mark } from './mark.ts';
import { TextFile } from './text-file.ts';

/** A line that stands for no value. */
export const SKIP: unique symbol = Symbol('skip');

export interface Settings<T> extends Selection {
  readonly name: string;
  readonly encoding: string;
  readonly replaceInvalid: boolean;
  readonly maxLineBytes: number;
  /** A throw makes the line a dead letter. */
  readonly parse: (line: string) => T | typeof SKIP;
}

interface Current extends Decoded {
  readonly input: Input;
  readonly chunk: Chunk;
  /** How many lines of the file come before the chunk. Unknown after another task's block. */
  before: number | undefined;
}

/** One task's reader. Per line it only steps through an array; offsets are worked out on demand. */
export class LineReader<T> implements Reader<T> {
  unreadable: Reader<T>['unreadable'];
  partition: string | undefined;
  /** Absent where an input is a pipe, which cannot rewind. */
  position?: () => Position;
  partitions?: () => ReadonlyMap<string, boolean | 'ended'>;
  private readonly settings: Settings<T>;
  private readonly feed: Feed;
  private readonly reading: Reading;
  private readonly inputs: readonly Input[];
  private readonly intake: Intake;
  private readonly abort = new AbortController();
  private current: Current | undefined;
  private lines: readonly string[] = [];
  private index = 0;
  private counting: Promise<void> | undefined;

  constructor(settings: Settings<T>, feed: Feed) {
    const component = feed.task.component || settings.name;
    this.settings = settings;
    this.feed = feed;
    this.reading = {
      component,
      charset: new Charset(settings.encoding, !settings.replaceInvalid),
      maxLineBytes: settings.maxLineBytes,
      logger: feed.task.logger,
      signal: this.abort.signal,
    };
    try {
      this.inputs = divide(settings, feed, this.reading);
    } catch (error) {
      throw readFailed(component, error);
    }
    const { inputs } = this;
    this.intake = new Intake(inputs, settings.follow, this.reading, feed);
    if (inputs.every(({ kind }) => kind !== 'pipe')) this.position = () => this.locate();
    if (inputs.length > 1) {
      const inHand = (input: Input): boolean =>
        this.current?.input === input && this.index < this.lines.length;
      this.partitions = () =>
        new Map(inputs.map((input) => [input.path, !inHand(input) && input.caughtUp]));
    }
  }

  read(): Read<T> {
    if (this.counting) return WAIT;
    for (;;) {
      while (this.index >= this.lines.length) {
        const pause = this.advance();
        if (pause) return pause;
      }
      const line = this.lines[this.index++]!;
      try {
        const value = this.settings.parse(line);
        if (value !== SKIP) return value;
      } catch (cause) {
        return this.reject(line, cause);
      }
    }
  }

  drain(): void {
    this.abort.abort();
    // A file keeps the rest of its lines for the next run.
    if (this.current?.input.kind !== 'pipe') this.lines = [];
  }

  async close(): Promise<void> {
    this.abort.abort();
    await Promise.all([this.intake.close(), this.counting]);
  }

  /** Moves to the next chunk, or says why not. */
  private advance(): typeof WAIT | typeof END | undefined {
    const { current, intake } = this;
    const draining = this.abort.signal.aborted;
    if (current?.fault && !draining) {
      if (current.before === undefined) return this.countLines(current);
      throw current.fault(current.before + current.lines.length + 1);
    }
    const delivery = intake.take();
    if (!delivery) return intake.exhausted ? END : WAIT;
    const { input, chunk } = delivery;
    if (!chunk) input.caughtUp = 'ended';
    if (!chunk || (draining && input.kind !== 'pipe')) return undefined;
    if (current && current.input !== input) current.input.mark = this.markOf(current.input);
    const { counted } = input;
    const before =
      chunk.offset === 0 ? 0 : chunk.offset === counted.offset ? counted.line : undefined;
    this.current = { ...decode(chunk, this.reading), input, chunk, before };
    if (before !== undefined) this.counted(this.current, before);
    if (this.partitions) this.partition = input.path;
    this.lines = this.current.lines;
    this.index = 0;
    return undefined;
  }

  private reject(line: string, cause: unknown): typeof WAIT | typeof UNREADABLE {
    const current = this.current!;
    if (current.before === undefined) {
      this.index--;
      return this.countLines(current);
    }
    const where = { path: current.chunk.path, line: current.before + this.index };
    const message = `line ${where.line} of ${where.path} is malformed: ${messageOf(cause)}`;
    const error = new StormError('MALFORMED_LINE', message, { value: line, cause });
    this.unreadable = { value: line, error: Object.assign(error, where) };
    return UNREADABLE;
  }

  /** Only an error needs the number of lines in other tasks' blocks. Each is counted once. */
  private countLines(current: Current): typeof WAIT {
    const { chunk, input } = current;
    const { offset, line } = input.counted;
    this.counting = TextFile.with(chunk.path, this.reading, (file) =>
      file.count(offset, chunk.offset),
    ).then(
      (count) => {
        this.counting = undefined;
        if (!this.abort.signal.aborted) this.counted(current, line + count);
        this.feed.wake();
      },
      (error: unknown) => this.feed.fail(readFailed(this.reading.component, error, chunk.path)),
    );
    return WAIT;
  }

  private counted(current: Current, before: number): void {
    const { chunk, lines } = current;
    current.before = before;
    current.input.counted = {
      offset: chunk.offset + chunk.bytes.length,
      line: before + lines.length,
    };
  }

  private locate(): Position {
    const { paths, follow } = this.settings;
    const marks: Position['marks'][number][] = paths.map(() => null);
    for (const input of this.inputs)
      marks[input.index] = this.markOf(input) ?? input.unread ?? null;
    return { taskCount: this.feed.task.taskCount, follow, marks };
  }

  private markOf(input: Input): Mark | undefined {
    const { current, index } = this;
    if (current?.input !== input || input.kind === 'pipe') return input.mark;
    const { chunk, before, lines, fault } = current;
    const whole = index === lines.length && !fault;
    const size = whole
      ? chunk.bytes.length
      : (this.reading.charset.ends(chunk.bytes)[index - 1] ?? 0);
    const mark = markIn(chunk, size);
    return before === undefined ? mark : { ...mark, line: before + index };
  }
}
