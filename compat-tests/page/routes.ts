import { ROUTES } from '../../protocols/amqp/management/routes.ts';

export const MANAGEMENT_PAGE = new URL('../../docs/management.md', import.meta.url);

export function routesTable(): string {
  const rows = ROUTES.map(({ method, path, role, summary }) => `| \`${method} ${path}\` | ${role} | ${summary} |`);
  return ['| Route | Tag | Does |', '|---|---|---|', ...rows].join('\n');
}
