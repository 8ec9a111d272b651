import { map } from 'rxjs';
import type { Supervision } from '../runtime/checkpointer.ts';
import { toPortableOrText } from '../runtime/portable.ts';
import { unlessGone, type Crew } from './crew.ts';
import type { Charge, Standing } from './remand.ts';

/** For this long after a death or a verdict, checkpoints are frequent. */
const WATCH = 5000;
/** Probation ends without a verdict after this many milliseconds with no death. */
const LONGEST_PROBATION = 60_000;

/**
 * The calling thread's search for a tuple that kills its worker after every recovery. One death only
 * makes checkpoints frequent, which brings the last one close to a culprit at full speed. A second
 * puts the workers on probation, until a tuple has been dead-lettered or all seem innocent.
 */
export class Inquest implements Supervision {
  private stage: 'closed' | 'watch' | 'probation' = 'closed';
  private readonly charges = new Map<string, Charge>();
  private crew: Crew | undefined;
  private standings: readonly (Standing & { peer: number })[] = [];
  /** The milliseconds that count towards the end of this stage, as of `lookedAt`. */
  private spent = 0;
  private lookedAt = 0;

  get hurried(): boolean {
    return this.stage !== 'closed';
  }

  /** `trying` is the id of the tuple that the worker was running alone. */
  died(error: unknown, trying: string | undefined, inARow: boolean): void {
    this.enter(inARow || this.hurried ? 'probation' : 'watch');
    if (trying === undefined) return;
    const deaths = (this.charges.get(trying)?.deaths ?? 0) + 1;
    this.charges.set(trying, { deaths, error: toPortableOrText(error) });
  }

  /** Takes on a new crew, before its tasks are placed. */
  launched(crew: Crew): void {
    this.crew = crew;
    this.lookedAt = Date.now();
    if (this.stage === 'closed') return;
    for (const { rpc, peer } of crew.members.values()) {
      rpc.tell('succeed', []);
      if (this.stage === 'probation')
        rpc.tell('remand', [this.charges, `${this.lookedAt}/${peer}`]);
    }
  }

  async beforeCut(): Promise<void> {
    if (this.stage !== 'probation') return;
    const standings = await this.crew!.all((call, peer) =>
      call('recess').pipe(map((standing) => (standing ? [{ ...standing, peer }] : []))),
    ).catch(unlessGone);
    this.standings = standings?.flat() ?? [];
  }

  afterCut(stored: boolean): void {
    const some = (fact: keyof Standing): boolean => this.standings.some((each) => each[fact]);
    this.spent += Date.now() - this.lookedAt;
    this.lookedAt = Date.now();
    if (this.stage === 'watch' && this.spent > WATCH) this.enter('closed');
    if (this.stage !== 'probation') return;
    const over = (stored && some('convicted')) || this.spent > LONGEST_PROBATION;
    const charged = some('charged');
    if (over && !charged) return this.lift();
    // Culprits on several workers would take turns, and reach `maxRestarts` before any verdict.
    for (const standing of this.standings)
      if (standing.charged === charged)
        this.crew!.members.get(standing.peer)?.rpc.tell('proceed', [some('busy')]);
  }

  /** Ends probation, which cannot go on without checkpoints. */
  lift(): void {
    if (this.stage !== 'probation') return;
    this.enter('watch');
    this.charges.clear();
    for (const { rpc } of this.crew!.members.values()) rpc.tell('lift', []);
  }

  private enter(stage: Inquest['stage']): void {
    this.stage = stage;
    this.spent = 0;
    this.standings = [];
  }
}
