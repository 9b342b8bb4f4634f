import type { VNode } from 'preact';
import { type Binding, TextField } from '../components/fields.tsx';
import { api } from '../state/api.ts';
import { useResource } from '../state/resource.ts';

export function ScopeField({ of, ...binding }: Binding & { of: 'Namespace' | 'Virtual host' }): VNode {
  const scopes = useResource((signal) => api.withSignal(signal).scopes(), null, 'once').value;
  const known = of === 'Namespace' ? scopes?.namespaces : scopes?.virtualHosts.map(({ name }) => name);
  return <TextField label={of} required suggestions={known ?? []} {...binding} />;
}
