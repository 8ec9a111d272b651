import { messageOf } from '../../errors/show.ts';

/** The fields that the client puts on its errors. */
interface Fault extends Error {
  readonly code?: string;
  /** Kafka's name for the error, if a broker sent it. */
  readonly apiId?: string;
  readonly canRetry?: boolean;
  readonly serverErrorMessage?: string | null;
  readonly errors?: readonly unknown[];
  readonly response?: unknown;
}

/** The error and all that it wraps, outermost first. */
function unwrap(error: unknown): Fault[] {
  if (!(error instanceof Error)) return [];
  const { errors = [], cause } = error as Fault;
  return [error, ...[...errors, cause].flatMap(unwrap)];
}

/** Whether a broker answered with one of these errors. */
export function says(error: unknown, ...names: readonly string[]): boolean {
  return unwrap(error).some(({ apiId }) => apiId !== undefined && names.includes(apiId));
}

/** A login that was only cut short is not refused. */
export function isLoginRefused(error: unknown): boolean {
  const codes = unwrap(error).map(({ code }) => code);
  return codes.includes('PLT_KFK_AUTHENTICATION') && codes.at(-1) !== 'PLT_KFK_NETWORK';
}

export function lacksZstd(error: unknown): boolean {
  return unwrap(error).some(
    ({ code, message }) => code === 'PLT_KFK_UNSUPPORTED_COMPRESSION' && message.includes('zstd'),
  );
}

/** Whether the same request may succeed later. */
export function mayPass(error: unknown): boolean {
  if (isLoginRefused(error)) return false;
  const faults = unwrap(error);
  const answers = faults.filter(({ apiId }) => apiId !== undefined);
  if (answers.length > 0) return answers.every(({ canRetry }) => canRetry);
  return faults.some(({ code }) => code === 'PLT_KFK_NETWORK');
}

/** The innermost reason, which is the one that a person can act on. It ends with a full stop. */
export function reasonOf(error: unknown): string {
  const fault = unwrap(error).at(-1);
  const name = fault?.apiId ? `${fault.apiId}: ` : '';
  return `${name}${fault?.serverErrorMessage ?? messageOf(fault ?? error)}`
    .trim()
    .replace(/\.?$/, '.');
}

/** The client rejects a whole response for an error in any part. This gives the response. */
export function withPartErrors<Response>(request: Promise<Response>): Promise<Response> {
  return request.catch((error: Fault) => {
    if (error.code !== 'PLT_KFK_RESPONSE') throw error;
    return error.response as Response;
  });
}
