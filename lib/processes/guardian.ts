import { MessageChannel, receiveMessageOnPort, type MessagePort } from 'node:worker_threads';
import { atProcessEnd } from './reaper.ts';
import { removeFolder, signalChild } from './remains.ts';

// A worker thread hears no signal, and runs no code when it is terminated. So it tells the thread
// that started it of its child processes, and that thread ends those that it leaves behind.

/** What there is of a child: its folder, and its process while that runs. */
interface Notice {
  readonly folder: string;
  readonly pid?: number | undefined;
  readonly gone?: boolean;
}

const GUARDIAN: unique symbol = Symbol.for('rxstorm.guardian');
/** The topology may have loaded another copy of the library than the thread's script. */
const shared = globalThis as { [GUARDIAN]?: MessagePort };

/** In a worker thread: takes the `port` of its guardian. */
export function setGuardian(port: MessagePort): void {
  shared[GUARDIAN] = port;
}

export function tellGuardian(notice: Notice): void {
  // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a port has no origin
  shared[GUARDIAN]?.postMessage(notice);
}

/** Looks after the children of one worker thread. */
export class Guardian {
  /** For the thread's `setGuardian`. */
  readonly port: MessagePort;
  private readonly notices: MessagePort;
  private readonly children = new Map<string, number | undefined>();
  private callOff: (() => void) | undefined;

  constructor() {
    ({ port1: this.port, port2: this.notices } = new MessageChannel());
    this.notices.on('message', (notice: Notice) => this.note(notice)).unref();
  }

  /** Kills the children that the thread still had, once it or this process has ended. */
  reap(): void {
    for (let unread; (unread = receiveMessageOnPort(this.notices));) this.note(unread.message);
    this.notices.close();
    for (const [folder, pid] of this.children) {
      if (pid !== undefined) signalChild(pid, 'SIGKILL');
      removeFolder(folder);
      this.note({ folder, gone: true });
    }
  }

  private note({ folder, pid, gone }: Notice): void {
    if (gone) this.children.delete(folder);
    else this.children.set(folder, pid);
    if (this.children.size > 0) {
      this.callOff ??= atProcessEnd(() => this.reap());
    } else {
      this.callOff?.();
      this.callOff = undefined;
    }
  }
}
