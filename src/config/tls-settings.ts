import { StartupError } from '../startup-error.ts';
import { type BrokerSettings, flagOf } from './settings.ts';

export interface TlsSettings extends Pick<BrokerSettings, 'tlsKeyPassphraseFile' | 'tlsClientCa'> {
  readonly tlsCert: string;
  readonly tlsKey: string;
  readonly tlsClientAuth: 'required' | 'optional';
}

/** Each setting, and one that it does nothing without. */
const NEEDS = [
  ['tlsCert', 'tlsKey'],
  ['tlsKey', 'tlsCert'],
  ['tlsKeyPassphraseFile', 'tlsKey'],
  ['tlsClientCa', 'tlsCert'],
  ['tlsClientAuth', 'tlsClientCa'],
] as const;

/** Undefined without TLS. Half of the settings is refused, since the operator would believe the ports to be protected. */
export function tlsSettingsOf(settings: BrokerSettings): TlsSettings | undefined {
  for (const [given, needed] of NEEDS) {
    if (settings[given] !== undefined && settings[needed] === undefined) {
      throw new StartupError(`${flagOf(given)} needs ${flagOf(needed)}; give both or neither`);
    }
  }
  const { tlsCert, tlsKey, tlsKeyPassphraseFile, tlsClientCa, tlsClientAuth = 'required' } = settings;
  if (tlsCert === undefined || tlsKey === undefined) return undefined;
  return { tlsCert, tlsKey, tlsKeyPassphraseFile, tlsClientCa, tlsClientAuth };
}
