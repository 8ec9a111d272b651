import type { CallbackWithPromise, Connection, SASLOptions } from '@platformatic/kafka';
import { messageOf } from '../../errors/show.ts';
import type { Client } from './client.ts';

const CREDENTIALS = ['username', 'password', 'token'] as const;
/** A login that outlasts Node's longest timer is due at once by the client's count. */
const SHORTEST_LOGIN = 1000;

/** The user's `sasl` option, as the client is to have it. */
export function loginOf(kafka: Client, sasl: SASLOptions): SASLOptions {
  // Version 2 would otherwise hold requests for a renewal that `whenLapsing` prevents.
  const login = { ...sasl, lazyReauthentication: false };
  if (sasl.mechanism === 'OAUTHBEARER') login.authBytesValidator ??= tokenVerdict;
  for (const name of CREDENTIALS) {
    const provide = sasl[name];
    if (typeof provide !== 'function') continue;
    login[name] = async () => {
      try {
        return await provide();
      } catch (error) {
        // An issuer that is away is waited for, as a broker is.
        throw new kafka.NetworkError(`sasl.${name} failed: ${messageOf(error)}`);
      }
    };
  }
  return login;
}

/** A broker refuses a token with no error code, by an answer that is not empty. */
function tokenVerdict(answer: Buffer, done: CallbackWithPromise<Buffer>): void {
  done(answer.length > 0 ? new Error(answer.toString()) : null, answer);
}

/**
 * Calls `notify` when the login nears its end, in place of the client's renewal. Version 1 sends
 * other requests in the middle of that, for which the broker refuses them.
 */
export function whenLapsing(connection: Connection, notify: () => void): void {
  let since = Infinity;
  connection.once('connect', () => (since = performance.now()));
  connection.reauthenticate = () => {
    if (performance.now() - since > SHORTEST_LOGIN) notify();
  };
}
