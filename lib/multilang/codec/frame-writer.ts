import { StormError } from '../../errors/storm-error.ts';
import { MAX_FRAME } from './frame-reader.ts';
import { writeJson } from './write-json.ts';

/** Past this many characters, the other side had better start on what there is. */
const BATCH = 16_384;

/** Ends one line of JSON as a frame. Throws `UNSENDABLE` if no reader would take it. */
export function toFrame(json: string): string {
  if (json.length <= MAX_FRAME) return `${json}\nend\n`;
  const message = `a message of ${json.length} characters is over the limit of ${MAX_FRAME}. Send a reference to large data, such as a path.`;
  throw new StormError('UNSENDABLE', message, { permanent: true });
}

/** Joins the frames of one tick into one write. */
export class FrameWriter {
  private readonly write: (text: string) => void;
  private pending = '';
  private scheduled = false;

  constructor(write: (text: string) => void) {
    this.write = write;
  }

  send(message: unknown): void {
    this.sendFrames(toFrame(writeJson(message)));
  }

  /** Takes whole frames, as `toFrame` makes them. */
  sendFrames(frames: string): void {
    this.pending += frames;
    if (this.pending.length >= BATCH) {
      this.flush();
    } else if (!this.scheduled) {
      this.scheduled = true;
      process.nextTick(this.flushLater);
    }
  }

  flush(): void {
    const { pending } = this;
    this.pending = '';
    if (pending !== '') this.write(pending);
  }

  private readonly flushLater = (): void => {
    this.scheduled = false;
    this.flush();
  };
}
