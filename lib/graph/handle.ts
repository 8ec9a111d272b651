import type { ObservableInput } from 'rxjs';
import { check, TEXT } from '../errors/check.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Grouping } from '../grouping/grouping.ts';
import * as strategies from '../grouping/strategies.ts';
import type { KeySelector } from '../key/selector.ts';
import { DEFAULT_STREAM, type Streamed } from '../tuple/stream.ts';

declare const VALUE: unique symbol;

/** What a bolt reads: a stream with a grouping, or ticks. */
export interface BoltInput<T> {
  readonly [VALUE]?: T;
  /** Tells it from a handle, which needs a grouping first. */
  readonly grouped: true;
  /** @internal The topology that made it. */
  readonly owner: object;
  /** @internal */
  readonly edge?: {
    from: string;
    stream: string;
    grouping: Grouping<never>;
    fields?: readonly string[] | undefined;
  };
  /** @internal */
  readonly tick?: number;
}

/** One stream of a component's outputs. Its groupings make inputs for bolts. */
export class Stream<T> {
  declare readonly [VALUE]?: T;
  /** The component's id. */
  readonly id: string;
  readonly streamName: string;
  /** @internal */
  readonly owner: object;

  /** @internal */
  constructor(owner: object, id: string, streamName: string) {
    this.owner = owner;
    this.id = id;
    this.streamName = streamName;
  }

  shuffleGrouping(): BoltInput<T> {
    return this.by(strategies.shuffle());
  }

  localOrShuffleGrouping(): BoltInput<T> {
    return this.by(strategies.localOrShuffle());
  }

  noneGrouping(): BoltInput<T> {
    return this.by(strategies.shuffle('none'));
  }

  fieldsGrouping(key: KeySelector<T>): BoltInput<T> {
    return this.by(strategies.fields(key), key);
  }

  partialKeyGrouping(key: KeySelector<T>): BoltInput<T> {
    return this.by(strategies.partialKey(key), key);
  }

  allGrouping(): BoltInput<T> {
    return this.by(strategies.all());
  }

  globalGrouping(): BoltInput<T> {
    return this.by(strategies.global());
  }

  /** `choose` gives a task's index. Without it, the producer gives a task's id to `toStream`. */
  directGrouping(choose: (value: T, taskCount: number) => number = unaddressed): BoltInput<T> {
    return this.by(strategies.direct(choose));
  }

  customGrouping(strategy: strategies.Strategy<T>): BoltInput<T> {
    return this.by(strategies.custom(strategy));
  }

  private by(grouping: Grouping<never>, key?: string | readonly string[] | object): BoltInput<T> {
    const fields = typeof key === 'string' ? [key] : Array.isArray(key) ? key : undefined;
    return {
      grouped: true,
      owner: this.owner,
      edge: { from: this.id, stream: this.streamName, grouping, fields },
    };
  }
}

function unaddressed(value: unknown): never {
  const message =
    'no task was named. Give directGrouping a function, or emit with toStream(stream, value, taskId).';
  throw new StormError('INVALID_TASK', message, { value, permanent: true });
}

type StreamNames<Out> = Out extends Streamed<infer Name> ? Name : never;
type ValuesOn<Out, Name> =
  Out extends Streamed<infer Its, infer T> ? (Name extends Its ? T : never) : never;

/** A spout or bolt of a topology. As a `Stream`, it is the component's default stream. */
export class Handle<Out> extends Stream<Exclude<Out, Streamed> | ValuesOn<Out, 'default'>> {
  /** @internal */
  constructor(owner: object, id: string) {
    super(owner, id, DEFAULT_STREAM);
  }

  /** The outputs that the component addressed with `toStream(name, value)`. */
  stream<Name extends (unknown extends Out ? string : StreamNames<Out>)>(
    name: Name,
  ): Stream<unknown extends Out ? unknown : ValuesOn<Out, Name>> {
    check(this.id, 'the stream name', name, TEXT);
    return new Stream(this.owner, this.id, name);
  }
}

export class InputHandle<T> extends Handle<T> {
  /** Pairs this input with its source, type-checked: `run({ inputs: clicks.feed(clicks$) })`. */
  feed(source: ObservableInput<T>): Record<string, ObservableInput<unknown>> {
    return { [this.id]: source };
  }
}
