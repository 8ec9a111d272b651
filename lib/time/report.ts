import type { TreeOwner } from '../tuple/tree.ts';

/** What the finished trees of a lane have shown one clock. */
export interface Mark {
  /** The latest stamp in the trees before the first that is still open. */
  time: number;
  /** The latest stamp in any finished tree. */
  head: number;
  /** How many trees have stamped the clock. While it rises, the lane is not idle. */
  beats: number;
}

/** A sequence of trees in an order of its own: a spout task, a partition, or a task's results. */
export interface Lane {
  readonly marks: Map<string, Mark>;
  /** How many trees it has opened. */
  opened: number;
  /** It has no open tree and nothing to give. Being held back does not count. */
  waiting: boolean;
  /** It has no open tree, and will never have another. */
  ended: boolean;
}

/** What a window or join task adds to its report, for the windows that its results feed. */
export interface Promised {
  /** The same in all the tasks of the stage. */
  readonly stage: string;
  /** No result that is open or still to come has an earlier time. */
  next: number;
  /** Its own inputs are idle, and none of its results is open. */
  quiet: boolean;
  /**
   * By clock, how far before their own time its results have been stamped, rounded up to one of the
   * window's `reaches`. `Infinity` if the stamps have nothing to do with the window's bounds.
   */
  readonly reach: Map<string, number>;
}

/** How far one origin of trees has come. It is plain data, since it goes to every worker. */
export interface Report {
  /** Unique in a run. A task keeps it when it moves to another worker. */
  readonly id: string;
  /** When its task started where it is. Of two reports with one id, the younger counts. */
  readonly born: number;
  /** Empty in a pipe. */
  readonly component: string;
  /** Tells the tasks of the component apart. */
  readonly task: string;
  /** The clocks that it feeds in its own pipe or component. Absent if its trees leave that. */
  readonly clocks: readonly string[] | undefined;
  readonly lanes: Map<string, Lane>;
  readonly promised?: Promised;
  /** It stands for trees that nobody opened in any order, such as those of a timer in `perTask`. */
  readonly stray?: true;
  /** It will open no more trees, and none is open. */
  ended: boolean;
}

/** Where reports are kept. Their owners change them in place, and then say so. */
export interface Board {
  /** The owners of the trees that some report covers. */
  readonly owners: WeakSet<TreeOwner>;
  /** The reports of the whole run, as far as they are known here. */
  all(): Iterable<Report>;
  post(report: Report): void;
  /** The report's task has been removed, and may go on elsewhere. */
  withdraw(report: Report): void;
  /** Lanes have come or gone. */
  reshaped(): void;
  changed(): void;
  /** A spout is between two trees, so no stage is on the stack. */
  between(): void;
  /** A lane's time for `clock` has risen from `before`. */
  rose(clock: string, before: number): void;
}

export function newLane(): Lane {
  return { marks: new Map(), opened: 0, waiting: false, ended: false };
}

export function markOf({ marks }: Lane, clock: string): Mark {
  let mark = marks.get(clock);
  if (!mark) marks.set(clock, (mark = { time: -Infinity, head: -Infinity, beats: 0 }));
  return mark;
}

/** The clock under which a tree's earliest time is stamped, negated, since stamps only rise. */
export function earliestOf(clock: string): string {
  return `-${clock}`;
}
