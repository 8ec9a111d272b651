import type { Tree } from '../tuple/tree.ts';
import type { Inbox } from './inbox.ts';

/**
 * Tuples that are still at work here though their sender has died. Its replacement sends them again,
 * and a task whose input has ended cannot take those repeats. They stand for the orphans instead: a
 * repeat is acked only once every orphan is done.
 */
export class Orphans {
  private readonly inboxes = new Set<Inbox>();
  private readonly repeats: Tree[] = [];

  adopt(inbox: Inbox): void {
    if (inbox.open === 0) return;
    this.inboxes.add(inbox);
    inbox.onEmpty = () => {
      this.inboxes.delete(inbox);
      if (this.inboxes.size === 0) for (const tree of this.repeats.splice(0)) tree.release();
    };
  }

  outlast(repeat: Tree): void {
    if (this.inboxes.size === 0) return;
    repeat.retain();
    this.repeats.push(repeat);
  }
}
