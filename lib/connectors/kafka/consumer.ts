import type { Feed } from '../../spout/source.ts';
import { ownsPartition } from './assignment.ts';
import type { Bookmark } from './bookmark.ts';
import { nameOf, type Cluster, type TopicPartition } from './cluster.ts';
import { reasonOf } from './faults.ts';
import { checkTopicIds, Fetcher } from './fetcher.ts';
import { Group, type Standing } from './group.ts';
import type { Holdings } from './holdings.ts';
import { findOffsets, type Landmark } from './offsets.ts';
import { Partition } from './partition.ts';

export interface ConsumerOptions {
  readonly topics: readonly string[];
  readonly groupId: string;
  readonly from: Landmark;
  readonly until: 'end' | undefined;
  readonly sessionTimeout: number;
  readonly handoverTimeout: number;
  readonly fetchBytes: number;
  readonly skipDeleted: boolean;
}

/** How long a last commit may take. */
const PARTING = 10_000;

/**
 * Keeps a reader in its group and its holdings filled, and commits what is done.
 *
 * Without a bookmark, the group decides which partitions are this task's and where they resume.
 * With one, each partition belongs to a fixed task and resumes where the bookmark says; the group
 * then only keeps other processes out, and shows the progress to Kafka's tools.
 */
export class Consumer {
  readonly fetcher: Fetcher;
  readonly topicIds: Record<string, string> = Object.create(null);
  private readonly cluster: Cluster;
  private readonly holdings: Holdings;
  private readonly options: ConsumerOptions;
  private readonly feed: Feed;
  private readonly bookmark: Bookmark | undefined;
  private readonly group: Group;
  private readonly beat: number;
  /** Where `from` and `until` stood at the start. A partition in neither has been added since. */
  private starts = new Map<string, number>();
  private limits: Map<string, number> | undefined;
  private joining: Promise<TopicPartition[]> | undefined;
  /**
   * The holdings are those of the current generation. A broker checks a commit's generation, but
   * not whose its partitions are, so until then a commit could move another member's offset.
   */
  private adopted = false;
  /** It reads no more, so it takes no new partitions. */
  private retired = false;
  private closed = false;

  constructor(
    cluster: Cluster,
    holdings: Holdings,
    options: ConsumerOptions,
    feed: Feed,
    bookmark?: Bookmark,
  ) {
    this.cluster = cluster;
    this.holdings = holdings;
    this.options = options;
    this.feed = feed;
    this.bookmark = bookmark;
    const { taskIndex, taskCount, taskId } = feed.task;
    const { topics, groupId, sessionTimeout, handoverTimeout } = options;
    this.beat = Math.min(1000, sessionTimeout / 4);
    this.group = new Group(cluster, {
      topics,
      groupId,
      sessionTimeout,
      rebalanceTimeout: handoverTimeout + sessionTimeout,
      seat: bookmark && { taskIndex, taskCount },
      strategy: bookmark ? `rxstorm-store-${bookmark.owner}` : 'roundrobin',
      instanceId: bookmark ? `rxstorm-${bookmark.owner}-${taskId}` : null,
    });
    this.fetcher = new Fetcher(cluster, holdings, {
      ...options,
      topicIds: this.topicIds,
      wake: () => feed.wake(),
      fail: (error) => feed.fail(error),
    });
  }

  /** Resolves when it has left the group for good. */
  async run(): Promise<void> {
    const { group, holdings, bookmark } = this;
    await this.survey();
    while (!this.closed && !(this.retired && !bookmark)) {
      this.adopted = false;
      const dealt = await (this.joining = group.join());
      const tenure = { over: false };
      const [standing] = await Promise.all([this.serve(tenure), this.adopt(dealt, tenure)]);
      if (bookmark) continue;
      if (standing === 'rebalancing') await this.handOver();
      if (this.retired && !this.closed) await this.leave();
    }
    holdings.settled = false;
  }

  retire(): void {
    this.retired = true;
    this.fetcher.stop();
  }

  /** Commits what is done and leaves the group, if that can be done soon. */
  async close(): Promise<void> {
    const { cluster } = this;
    this.retire();
    this.closed = true;
    const deadline = setTimeout(() => cluster.close(), PARTING);
    const failure = await this.commitLast().then(
      () => undefined,
      (error: unknown) => (cluster.closed ? 'Kafka did not answer.' : reasonOf(error)),
    );
    if (failure) {
      cluster.logger.warn(
        `The last commit to Kafka failed, so some records may be read again. ${failure}`,
      );
    } else {
      await this.leave();
    }
    clearTimeout(deadline);
    cluster.close();
  }

  /** If this fails, the group drops the member when its session ends. */
  private leave(): Promise<void> {
    return this.group.leave().catch(() => undefined);
  }

  private async survey(): Promise<void> {
    const { cluster, bookmark } = this;
    const { topics, from, until } = this.options;
    await cluster.find(topics);
    if (bookmark) checkTopicIds(cluster, bookmark.topicIds);
    const partitions = cluster.partitionsOf(topics);
    if (until) this.limits = await findOffsets(cluster, partitions, 'latest');
    if (from === 'earliest') return;
    // In a topic that has been read before, a partition with no offset is new: all of it is unread.
    const offsets = bookmark ? undefined : await this.group.committed(partitions);
    const begun = new Set(
      bookmark
        ? Object.keys(bookmark.topicIds)
        : partitions.filter((part) => offsets!.has(nameOf(part))).map(({ topic }) => topic),
    );
    const fresh = partitions.filter(({ topic }) => from instanceof Date || !begun.has(topic));
    this.starts = await findOffsets(cluster, fresh, from);
  }

  /** Commits and shows that it is alive, until a generation ends. */
  private async serve(tenure: { over: boolean }): Promise<Standing> {
    const { cluster, group } = this;
    let standing: Standing = 'member';
    for (let beats = 1; standing === 'member'; beats++) {
      // Tasks that start together find one another sooner if the first beats are quick.
      await cluster.pause(Math.min(this.beat, 50 * 2 ** beats));
      if (this.closed) break;
      standing = await group.heartbeat();
      if (standing === 'expelled') break;
      await this.commit();
      this.fetcher.measure();
      if (standing === 'member' && beats % 10 === 0 && (await group.hasGrown()))
        standing = 'rebalancing';
    }
    tenure.over = true;
    if (!this.bookmark) this.holdings.settled = false;
    return standing;
  }

  private async adopt(dealt: TopicPartition[], tenure: { over: boolean }): Promise<void> {
    const { cluster, holdings, bookmark, feed } = this;
    const { topics } = this.options;
    await cluster.retrying('find the leaders', () => cluster.refresh(topics));
    checkTopicIds(cluster, this.topicIds);
    const mine = bookmark
      ? cluster.partitionsOf(topics).filter((partition) => ownsPartition(feed.task, partition))
      : dealt;
    const stored = bookmark
      ? new Map(Object.entries(bookmark.offsets))
      : await this.group.committed(mine);
    const startOf = (name: string): number | undefined => stored.get(name) ?? this.starts.get(name);
    const unplaced = mine.filter((partition) => startOf(nameOf(partition)) === undefined);
    const earliest = await findOffsets(cluster, unplaced, 'earliest');

    for (const topic of topics) this.topicIds[topic] = cluster.topics.get(topic)!.id;
    holdings.assign(
      mine.map((place) => {
        const name = nameOf(place);
        const held = holdings.get(name);
        if (held && (bookmark || isUntouched(held, stored.get(name)))) return held;
        const limit = this.limits && (this.limits.get(name) ?? 0);
        const partition = new Partition(place, startOf(name) ?? earliest.get(name)!, limit);
        if (!bookmark) partition.committed = stored.get(name);
        return partition;
      }),
    );
    this.adopted = true;
    holdings.settled = bookmark !== undefined || !tenure.over;
    this.fetcher.pump();
    feed.wake();
  }

  /** Lets open trees finish before another member may read on, so that keys keep their order. */
  private async handOver(): Promise<void> {
    const { cluster, holdings } = this;
    const deadline = performance.now() + this.options.handoverTimeout;
    let beatAt = performance.now();
    while (holdings.all.some(({ busy }) => busy) && performance.now() < deadline) {
      await cluster.pause(10);
      if (this.closed) return;
      if (performance.now() - beatAt < this.beat) continue;
      if ((await this.group.heartbeat()) === 'expelled') return;
      beatAt = performance.now();
    }
    await this.commit();
  }

  /** Fixed partitions are read on through a rebalance, and can be committed only after it. */
  private async commitLast(): Promise<void> {
    if (this.bookmark && this.holdings.progress().length > 0) await this.joining;
    await this.commit();
  }

  private async commit(): Promise<void> {
    if (!this.bookmark && !this.adopted) return;
    const progress = this.holdings.progress();
    if (progress.length === 0) return;
    const offsets = progress.map(({ partition: { topic, index }, offset }) => ({
      topic,
      index,
      offset,
    }));
    if (!(await this.group.commit(offsets))) return;
    for (const { partition, offset } of progress) partition.committed = offset;
  }
}

/**
 * Whether a member that is dealt a partition again can go on where it was. It can unless another
 * member has committed past it in between, or someone has moved the group back.
 */
function isUntouched({ committed = -1, done }: Partition, groupOffset = -1): boolean {
  return committed <= groupOffset && groupOffset <= done;
}
