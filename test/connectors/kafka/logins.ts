// The credentials that a test broker takes: user "app", with password "sesame" or an unsigned token.
import { pbkdf2Sync, randomBytes } from 'node:crypto';
import { alterUserScramCredentialsV0, Connection } from '@platformatic/kafka';

const MODULES = {
  PLAIN: 'plain.PlainLoginModule required user_app="sesame"',
  'SCRAM-SHA-512': 'scram.ScramLoginModule required',
  OAUTHBEARER: 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
};

/** Broker settings for a SASL_SSL listener. */
export const LOGIN_PROPERTIES = {
  'sasl.enabled.mechanisms': Object.keys(MODULES).join(),
  ...Object.fromEntries(
    Object.entries(MODULES).map(([mechanism, module]) => [
      `listener.name.sasl_ssl.${mechanism.toLowerCase()}.sasl.jaas.config`,
      `org.apache.kafka.common.security.${module};`,
    ]),
  ),
};

export async function addScramUser(address: string) {
  const [host, port] = address.split(':');
  const [salt, iterations, SHA_512] = [randomBytes(16), 4096, 2];
  const saltedPassword = pbkdf2Sync('sesame', salt, iterations, 64, 'sha512');
  const user = { name: 'app', mechanism: SHA_512, iterations, salt, saltedPassword };
  const connection = new Connection('test');
  await connection.connect(host, Number(port));
  await alterUserScramCredentialsV0.api
    .async(connection, [], [user])
    .finally(() => connection.close());
}

export function tokenFor(seconds: number) {
  const claims = { sub: 'app', exp: Date.now() / 1000 + seconds };
  const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString('base64url');
  return `${encode({ alg: 'none' })}.${encode(claims)}.`;
}
