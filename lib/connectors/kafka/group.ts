import { StormError } from '../../errors/storm-error.ts';
import * as protocol from './assignment.ts';
import { byTopic, nameOf, type Cluster, type TopicPartition } from './cluster.ts';
import { PROMPT, type Lane, type Request } from './connections.ts';
import { mayPass, says, withPartErrors } from './faults.ts';
import type { Address } from './options.ts';

export interface Membership extends protocol.Subscription {
  readonly groupId: string;
  readonly sessionTimeout: number;
  /** How long the group waits for this member to join again in a rebalance. */
  readonly rebalanceTimeout: number;
  /** A broker admits no member whose strategy differs from that of those already in the group. */
  readonly strategy: string;
  /** Lets a member that starts again take its former place at once. */
  readonly instanceId: string | null;
}

export type Standing = 'member' | 'rebalancing' | 'expelled';

const EXPULSIONS = ['UNKNOWN_MEMBER_ID', 'ILLEGAL_GENERATION'];
const GROUP_KEY = 0;

/** One member's requests to the coordinator of its consumer group. */
export class Group {
  private readonly cluster: Cluster;
  private readonly terms: Membership;
  private readonly joinLane: Lane;
  private coordinator: Address | undefined;
  private memberId = '';
  /** The generation whose assignment this member has, if any. */
  private generation: number | undefined;
  /** The topics in which this member looks for new partitions, and how many they had. */
  private watched: { topics: readonly string[]; count: number } | undefined;
  private left = false;

  constructor(cluster: Cluster, terms: Membership) {
    this.cluster = cluster;
    this.terms = terms;
    this.joinLane = { name: 'join', hold: terms.rebalanceTimeout };
  }

  /** Takes part in a rebalance, and gives the partitions that are now this member's. */
  async join(): Promise<TopicPartition[]> {
    const { cluster, terms } = this;
    this.generation = undefined;
    let shutOutSince: number | undefined;
    for (;;) {
      const outcome = await this.retrying('join', () => this.tryToJoin());
      if (Array.isArray(outcome)) return outcome;
      if (outcome === 'again') continue;
      // The members in the way may be those of a process that was killed, and will soon lapse.
      if (shutOutSince === undefined) {
        const wait = `${terms.sessionTimeout / 1000} s`;
        cluster.logger.warn(
          `Another process has Kafka group "${terms.groupId}". Waiting up to ${wait} in case it has died.`,
        );
      }
      shutOutSince ??= performance.now();
      if (performance.now() - shutOutSince > terms.sessionTimeout + 2000) throw this.inUse();
      await cluster.pause(250);
    }
  }

  heartbeat(): Promise<Standing> {
    const { groupId, instanceId } = this.terms;
    return this.retrying('stay in', () =>
      this.standingAfter((kafka, connection) =>
        kafka.heartbeatV4.api.async(
          connection,
          groupId,
          this.generation!,
          this.memberId,
          instanceId,
        ),
      ),
    );
  }

  /** False if the group has moved on to a generation in which the partitions may be another's. */
  async commit(offsets: readonly (TopicPartition & { offset: number })[]): Promise<boolean> {
    const { generation, memberId } = this;
    if (generation === undefined) return false;
    const { groupId, instanceId } = this.terms;
    const topics = byTopic(offsets, ({ index, offset }) => ({
      partitionIndex: index,
      committedOffset: BigInt(offset),
      committedLeaderEpoch: -1,
      committedMetadata: null,
    }));
    const standing = await this.retrying('commit offsets of', () =>
      this.standingAfter((kafka, connection) =>
        kafka.offsetCommitV8.api.async(
          connection,
          groupId,
          generation,
          memberId,
          instanceId,
          topics,
        ),
      ),
    );
    return standing === 'member';
  }

  /** The group's offsets, by the names of the partitions that have one. */
  async committed(partitions: readonly TopicPartition[]): Promise<Map<string, number>> {
    const offsets = new Map<string, number>();
    if (partitions.length === 0) return offsets;
    const topics = byTopic(partitions, ({ index }) => index).map((topic) => ({
      name: topic.name,
      partitionIndexes: topic.partitions,
    }));
    const request = [{ groupId: this.terms.groupId, memberEpoch: -1, topics }];
    const { groups } = await this.retrying('read the offsets of', () =>
      this.ask(PROMPT, (kafka, connection) =>
        kafka.offsetFetchV8.api.async(connection, request, true),
      ),
    );
    for (const { name: topic, partitions: parts } of groups[0]!.topics) {
      for (const { partitionIndex: index, committedOffset } of parts) {
        if (committedOffset >= 0) offsets.set(nameOf({ topic, index }), Number(committedOffset));
      }
    }
    return offsets;
  }

  /** Whether partitions have been added since this member joined. */
  async hasGrown(): Promise<boolean> {
    const { cluster, watched } = this;
    if (!watched) return false;
    await cluster.retrying('look for new partitions', () => cluster.refresh(watched.topics));
    return cluster.partitionsOf(watched.topics).length > watched.count;
  }

  /** For good: a join that is under way does not try again. */
  async leave(): Promise<void> {
    const { memberId, terms } = this;
    this.left = true;
    this.generation = undefined;
    if (memberId === '') return;
    const members = [{ memberId, groupInstanceId: terms.instanceId }];
    this.memberId = '';
    await this.ask(PROMPT, (kafka, connection) =>
      withPartErrors(kafka.leaveGroupV4.api.async(connection, terms.groupId, members)),
    );
  }

  private async tryToJoin(): Promise<TopicPartition[] | 'again' | 'shut out'> {
    if (this.left) return [];
    const { groupId, sessionTimeout, rebalanceTimeout, instanceId, strategy } = this.terms;
    const { kafka } = this.cluster;
    const offer = [{ name: strategy, metadata: protocol.writeSubscription(kafka, this.terms) }];
    try {
      const { errorCode, memberId, generationId, leader, members } = await this.ask(
        this.joinLane,
        (_, connection) =>
          withPartErrors(
            kafka.joinGroupV7.api.async(
              connection,
              groupId,
              sessionTimeout,
              rebalanceTimeout,
              this.memberId,
              instanceId,
              'consumer',
              offer,
              '',
            ),
          ),
      );
      // A newcomer is first refused, and told the id with which to ask again.
      if (memberId) this.memberId = memberId;
      if (errorCode !== 0) throw this.cluster.errorOf(errorCode);
      // The leader watches for all. But one that takes its former seat is not told that it leads.
      const { seat, topics } = this.terms;
      this.watched = seat && { topics, count: this.cluster.partitionsOf(topics).length };
      const hands = leader === memberId ? await this.deal(members) : [];
      const { assignment } = await this.ask(this.joinLane, (_, connection) =>
        kafka.syncGroupV5.api.async(
          connection,
          groupId,
          generationId,
          this.memberId,
          instanceId,
          'consumer',
          strategy,
          hands,
        ),
      );
      this.generation = generationId;
      return protocol.readAssignment(kafka, assignment);
    } catch (error) {
      if (says(error, 'UNKNOWN_MEMBER_ID')) this.memberId = '';
      if (says(error, 'MEMBER_ID_REQUIRED', 'REBALANCE_IN_PROGRESS', ...EXPULSIONS)) return 'again';
      if (says(error, 'INCONSISTENT_GROUP_PROTOCOL')) return 'shut out';
      throw error;
    }
  }

  private async deal(
    members: readonly { memberId: string; metadata: Buffer | null }[],
  ): Promise<{ memberId: string; assignment: Buffer }[]> {
    const { cluster } = this;
    const { kafka } = cluster;
    const seated = this.terms.seat !== undefined;
    const sorted = members.toSorted((a, b) => (a.memberId < b.memberId ? -1 : 1));
    const wishes = sorted.map(({ metadata }) =>
      protocol.readSubscription(kafka, metadata!, seated),
    );
    const topics = [...new Set(wishes.flatMap((wish) => wish.topics))].sort();
    await cluster.refresh(topics);
    const partitions = cluster.partitionsOf(topics);
    const twice = protocol.contested(wishes, partitions);
    if (twice) {
      const message = `two tasks would each read all of ${nameOf(twice)} as group "${this.terms.groupId}". Give each spout its own groupId, and pass kafkaSpout() itself rather than a function of the task: it divides its partitions among the tasks.`;
      throw new StormError('KAFKA_GROUP_IN_USE', message, { component: cluster.component });
    }
    this.watched = { topics, count: partitions.length };
    return protocol.assign(wishes, partitions).map((hand, member) => ({
      memberId: sorted[member]!.memberId,
      assignment: protocol.writeAssignment(kafka, hand),
    }));
  }

  private async standingAfter(request: Request<unknown>): Promise<Standing> {
    try {
      await this.ask(PROMPT, request);
      return 'member';
    } catch (error) {
      if (says(error, 'REBALANCE_IN_PROGRESS')) return 'rebalancing';
      if (says(error, ...EXPULSIONS)) return 'expelled';
      throw error;
    }
  }

  private retrying<T>(verb: string, attempt: () => Promise<T>): Promise<T> {
    return this.cluster.retrying(`${verb} group "${this.terms.groupId}"`, () =>
      attempt().catch((error: unknown) => {
        // The coordinator moves when its broker fails.
        if (mayPass(error)) this.coordinator = undefined;
        throw says(error, 'FENCED_INSTANCE_ID') ? this.inUse(error) : error;
      }),
    );
  }

  private async ask<Response>(lane: Lane, request: Request<Response>): Promise<Response> {
    const { cluster, terms } = this;
    this.coordinator ??= (
      await cluster.sendToAny((kafka, connection) =>
        kafka.findCoordinatorV4.api.async(connection, GROUP_KEY, [terms.groupId]),
      )
    ).coordinators[0]!;
    return cluster.send(this.coordinator, lane, request);
  }

  private inUse(cause?: unknown): StormError {
    const { groupId, seat } = this.terms;
    const why = seat
      ? 'Sharing its partitions would split the state between two stores'
      : 'It keeps checkpoints, or is a client that does not assign partitions by "roundrobin"';
    const message = `another process is reading as group "${groupId}". ${why}. Stop it, or use another groupId.`;
    const { component } = this.cluster;
    return new StormError('KAFKA_GROUP_IN_USE', message, { component, value: groupId, cause });
  }
}
