import { ROUTES as MANAGEMENT_ROUTES } from '../../protocols/amqp/management/routes.ts';
import { ROUTES as ADMIN_ROUTES } from '../../src/admin/routes/index.ts';

function tableOf(routes: readonly { method: string; path: string; role: string; summary: string }[]): string {
  const rows = routes.map(({ method, path, role, summary }) => `| \`${method} ${path}\` | ${role} | ${summary} |`);
  return ['| Route | Tag | Does |', '|---|---|---|', ...rows].join('\n');
}

export const ROUTE_PAGES = [
  { file: new URL('../../docs/management.md', import.meta.url), table: tableOf(MANAGEMENT_ROUTES) },
  { file: new URL('../../docs/admin-api.md', import.meta.url), table: tableOf(ADMIN_ROUTES) },
];
