import type { Failure } from '../tuple/tree.ts';
import type { PackedValues } from './packing.ts';

/** Where a tuple goes: a task of an edge if it is 0 or more, else one of the caller's streams. */
export type Address = number;

const TASK_BITS = 17;

export const taskAddress = (edge: number, taskIndex: number): Address =>
  (edge << TASK_BITS) | taskIndex;
export const edgeOf = (address: Address): number => address >> TASK_BITS;
export const taskOf = (address: Address): number => address & ((1 << TASK_BITS) - 1);

/**
 * Tuples in the order of their emission. Neighbours of one tree form a run, which the receiver
 * tracks as one tree and acks once.
 */
export interface Batch {
  readonly id: number;
  /** Each run's length; negative if a failure in it is to restart its tree from the root. */
  readonly runs: Int32Array;
  /** Under event time, the `origin` and `seq` of each run's tree. */
  readonly places: Float64Array | undefined;
  readonly addresses: Int32Array;
  readonly values: PackedValues;
  /** They were on a worker when it died. */
  readonly suspect: boolean;
}

/** What a run's tree takes back to its parent, besides the ack. */
export interface Note {
  readonly batch: number;
  readonly run: number;
  /** Its error and input are portable. */
  readonly failure: Failure | undefined;
  readonly stamps: Map<string, number> | undefined;
}

export interface Packet {
  readonly type: 'packet';
  readonly batch: Batch | undefined;
  /** Finished runs, as triples of batch, first run and count. */
  readonly acks: readonly number[];
  readonly notes: readonly Note[];
  /** A spout of the sender can do nothing until trees finish, so batches should not wait. */
  readonly stalled: boolean;
}

/** What workers send one another. A link keeps their order. */
export type LinkMessage =
  | Packet
  | {
      readonly type: 'stream';
      readonly address: Address;
      readonly component: string;
      readonly stream: string;
    }
  | { readonly type: 'finished'; readonly component: string; readonly epoch: number }
  | { readonly type: 'marker'; readonly id: number }
  | { readonly type: 'news'; readonly topic: string; readonly message: unknown }
  /** The receiver has begun, or ceased, to run this tuple with no other beside it. */
  | {
      readonly type: 'trying';
      readonly batch: number;
      readonly index: number;
      readonly running: boolean;
    }
  | { readonly type: 'askRoots'; readonly id: number; readonly batch: number; readonly run: number }
  | { readonly type: 'roots'; readonly id: number; readonly values: readonly unknown[] };
