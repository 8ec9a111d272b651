import { informersOf } from '../manifest.ts';
import type { News, Pulse } from './signals.ts';
import { senderName, type Site, type SiteSetup } from './site.ts';

/** What a bolt task has heard from the tasks in front of it. */
export class Upstream {
  private readonly site: Site;
  /** The names of each component's tasks. */
  private readonly tasks: ReadonlyMap<string, readonly string[]>;
  private readonly count: number;
  private readonly latest = new Map<string, News>();
  private readonly ended = new Set<string>();
  /** For each spout task, the first generation of pulses that this process met. */
  private readonly firstMet = new Map<string, string>();

  constructor({ components }: SiteSetup, site: Site) {
    this.site = site;
    this.tasks = new Map(
      informersOf(components, site.component.id).map(({ id, tasks }) => [
        id,
        Array.from({ length: tasks }, (_, index) => senderName(id, index)),
      ]),
    );
    this.count = [...this.tasks.values()].flat().length;
  }

  /** Whether every task in front says now that it has ended. */
  get silent(): boolean {
    return [...this.tasks.keys()].every((id) => id === this.site.component.id || this.hasEnded(id));
  }

  /** Whether the spout has yet to learn that this task has started, and so may have lost tuples. */
  mustFail({ sender, generation }: Pulse): boolean {
    if (!this.firstMet.has(sender)) this.firstMet.set(sender, generation);
    return this.firstMet.get(sender) === generation;
  }

  hear(news: News): void {
    const { latest, site } = this;
    const last = !latest.has(news.sender);
    latest.set(news.sender, news);
    // A window that has not heard of the one in front of it would go by the spout's time.
    if (latest.size === this.count) {
      for (const { sender, topics } of last ? latest.values() : [news]) {
        if (sender !== site.name)
          topics.forEach((message, topic) => site.flow.hear(topic, message));
      }
    }
    if (!news.ended) return;
    for (const id of this.tasks.keys()) {
      if (id === site.component.id || this.ended.has(id) || !this.hasEnded(id)) continue;
      this.ended.add(id);
      site.upstreamEnded(id);
    }
  }

  private hasEnded(component: string): boolean {
    return this.tasks.get(component)!.every((name) => this.latest.get(name)?.ended);
  }
}
