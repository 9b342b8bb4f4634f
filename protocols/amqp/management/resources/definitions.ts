import type { HttpResponse } from '../../../http.ts';
import type { Call } from '../call.ts';
import { exportDefinitions, exportedRows } from '../definitions/export.ts';
import { asItIs, importDefinitions, importShare, migrateDefinitions, modernised } from '../definitions/import.ts';
import { badRequest } from '../errors.ts';
import { MAX_UPLOAD_BYTES } from '../limits.ts';
import { type Handling, JSON_TYPE, json, NO_CONTENT, type Route, route, withOptions } from '../route.ts';

/** The body or, as `curl -F file=@definitions.json` sends it, the form's file. */
async function uploaded(call: Call): Promise<Buffer> {
  const body = await call.bytes();
  const type = call.request.header('content-type') ?? '';
  if (!type.startsWith('multipart/form-data')) return body;
  const form = await new Response(body, { headers: { 'content-type': type } }).formData().catch(() => undefined);
  const file = form?.get('file');
  if (!file) throw badRequest('the form has no field named file');
  return typeof file === 'string' ? Buffer.from(file) : Buffer.from(await file.arrayBuffer());
}

const download: Handling = {
  rows: exportedRows,
  handle: async (call) => ({ status: 200, headers: JSON_TYPE, body: await exportDefinitions(call) }),
};

async function upload(call: Call): Promise<HttpResponse> {
  const skipped = await importDefinitions(call, await uploaded(call));
  const fields = { user: call.caller.principal.name, skipped };
  call.request.logger[skipped.length > 0 ? 'warn' : 'info'](fields, 'imported definitions');
  return skipped.length > 0 ? json({ skipped }) : NO_CONTENT;
}

async function migrate(call: Call): Promise<HttpResponse> {
  const report = await migrateDefinitions(call, await uploaded(call), call.flag('dry_run'));
  if (report.imported) call.request.logger.info({ user: call.caller.principal.name }, 'imported definitions');
  return json(report);
}

export const definitionRoutes: readonly Route[] = withOptions(
  { maxBodyBytes: MAX_UPLOAD_BYTES },
  route('GET /definitions', 'administrator', 'Exports all definitions', download),
  route('POST /definitions', 'administrator', 'Imports them', {
    handle: upload,
    part: (call) => importShare(call, asItIs),
  }),
  route('GET /definitions/{vhost}', 'administrator', 'Exports those of one virtual host', download),
  route('POST /definitions/{vhost}', 'administrator', 'Imports into one virtual host', upload),
  route('POST /migration/definitions', 'administrator', 'Imports with a report; takes `dry_run` and `vhost`', {
    handle: migrate,
    part: (call) => importShare(call, modernised),
  }),
);
