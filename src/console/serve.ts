import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { acceptsGzip, HttpError, type HttpRequest, type HttpResponse } from '../../protocols/http.ts';
import { importModule } from '../import-module.ts';

/** Every path that is served. No part of a request's path reaches the file system. */
const FILES = new Map([
  ['/', { name: 'index.html', type: 'text/html; charset=utf-8' }],
  ['/console/app.js', { name: 'app.js', type: 'text/javascript; charset=utf-8' }],
  ['/console/app.css', { name: 'app.css', type: 'text/css; charset=utf-8' }],
  ['/console/icon.svg', { name: 'icon.svg', type: 'image/svg+xml' }],
  ['/console/licenses.txt', { name: 'licenses.txt', type: 'text/plain; charset=utf-8' }],
]);

/** With Trusted Types and no policy, the browser refuses to turn any string into markup. */
const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const HEADERS = {
  'content-security-policy': CONTENT_POLICY,
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-cache',
  vary: 'accept-encoding',
};

interface Asset {
  readonly plain: Uint8Array;
  readonly gzipped: Uint8Array;
  readonly etag: string;
}

interface ConsoleBuilder {
  buildConsole(): Promise<Map<string, Uint8Array>>;
}

/** A checkout that runs from source has no build, and has the tools to make one. */
async function readFiles(): Promise<Map<string, Uint8Array>> {
  const here = new URL(import.meta.url);
  if (here.pathname.endsWith('.ts')) {
    const builder = await importModule<ConsoleBuilder>(new URL('../../scripts/console/build.js', here).href);
    return builder.buildConsole();
  }
  const files = new Map<string, Uint8Array>();
  for (const { name } of FILES.values()) files.set(name, await readFile(new URL(`../../console/${name}`, here)));
  return files;
}

async function loadAssets(): Promise<Map<string, Asset>> {
  const assets = new Map<string, Asset>();
  for (const [name, plain] of await readFiles()) {
    const etag = `W/"${createHash('sha256').update(plain).digest('base64url')}"`;
    assets.set(name, { plain, gzipped: await promisify(gzip)(plain), etag });
  }
  return assets;
}

let loading: Promise<Map<string, Asset>> | undefined;

/** Answers `/` and everything under `/console`. These files hold no data, so they need no login. */
export async function serveConsole(request: HttpRequest): Promise<HttpResponse> {
  const file = FILES.get(request.path);
  if (!file) throw new HttpError(404, 'not_found', 'the console has no such file; its page is at /');
  if (request.method !== 'GET' && request.method !== 'HEAD') {
    throw new HttpError(405, 'method_not_allowed', "the console's files can only be read", { allow: 'GET, HEAD' });
  }
  loading ??= loadAssets().catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  const asset = (await loading).get(file.name);
  if (!asset) throw new Error(`the console's build made no ${file.name}`);

  const headers = { ...HEADERS, 'content-type': file.type, etag: asset.etag };
  if (request.header('if-none-match') === asset.etag) return { status: 304, headers };
  if (!acceptsGzip(request)) {
    return { status: 200, headers, body: asset.plain };
  }
  return { status: 200, headers: { ...headers, 'content-encoding': 'gzip' }, body: asset.gzipped };
}
