export interface ErrorDetails {
  /** The spout, bolt or operator at fault. */
  readonly component?: string;
  /** The offending value. */
  readonly value?: unknown;
  readonly cause?: unknown;
  /** Trying again cannot help, so a tuple that fails with this error spends no retries. */
  readonly permanent?: boolean;
}

/** Every error that rxstorm raises. Match on `code`; the message is for people. */
export class StormError extends Error {
  override readonly name = 'StormError';
  readonly code: string;
  readonly component: string | undefined;
  readonly value: unknown;
  readonly permanent: boolean;

  constructor(code: string, message: string, details: ErrorDetails = {}) {
    super(
      details.component === undefined ? message : `${details.component}: ${message}`,
      'cause' in details ? { cause: details.cause } : undefined,
    );
    this.code = code;
    this.component = details.component;
    this.value = details.value;
    this.permanent = details.permanent ?? false;
  }
}

/** Goes by name, because errors cross threads and copies of the library. */
export function isStormError(error: unknown): error is StormError {
  return error instanceof Error && error.name === 'StormError';
}
