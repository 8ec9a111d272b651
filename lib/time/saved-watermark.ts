import { StormError } from '../errors/storm-error.ts';
import { EVERY_KEY } from '../key/key.ts';
import { KeyedState, type Cell } from '../state/keyed-state.ts';
import { nameIn, type Scope } from '../tuple/scope.ts';

interface Saved {
  readonly shape: string;
  watermark: number;
}

/**
 * A task's watermark, where checkpoints find it, with the settings that its windows were made
 * under. It is saved for every key, so a restored task gets the watermarks of all the old ones. Any
 * of them holds for all, and with the latest no window can be emitted twice.
 */
export class SavedWatermark {
  private readonly state: KeyedState<Saved>;
  private readonly shape: string;
  private cell: Cell<Saved> | undefined;

  constructor(
    scope: Scope,
    { name, volatile }: { readonly name: string; readonly volatile: boolean },
    shape: string,
    onRestore: (watermark: number) => void,
  ) {
    this.shape = shape;
    this.state = new KeyedState(scope, {
      name,
      volatile,
      onRestore: (cell) => {
        if (cell.state.shape !== shape) throw changed(nameIn(scope, name), cell.state.shape, shape);
        const watermark = Math.max(cell.state.watermark, this.cell?.state.watermark ?? -Infinity);
        cell.state = { shape, watermark };
        this.cell = cell;
        onRestore(watermark);
      },
    });
  }

  set(watermark: number): void {
    const { cell, shape } = this;
    if (!cell) {
      this.cell = this.state.add(EVERY_KEY, { shape, watermark });
    } else if (watermark !== cell.state.watermark) {
      cell.state.watermark = watermark;
      this.state.touch(cell);
    }
  }
}

function changed(component: string, before: string, now: string): StormError {
  const message = `its saved windows were made with (${before}), and cannot go on with (${now}). Put the old settings back, or start with empty state.`;
  return new StormError('WINDOW_CHANGED', message, { component });
}
