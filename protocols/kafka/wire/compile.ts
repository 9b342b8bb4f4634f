/**
 * Turns a declaration into straight-line JavaScript for one version, so that no request pays for version checks and
 * every decoded structure has one shape. The source is built from declarations alone, never from a client's bytes.
 */
import type { Reader } from './reader.ts';
import { type Field, type Fields, includesVersion, type ScalarType, ZERO_UUID } from './schema.ts';
import type { Writer } from './writer.ts';

export type ReadMessage = (reader: Reader) => unknown;
export type WriteMessage = (writer: Writer, message: unknown) => void;

/** One function's worth of generated source, with the helper functions that it calls. */
class Program {
  readonly version: number;
  readonly flexible: boolean;
  readonly #functions: string[] = [];

  constructor(version: number, flexible: boolean) {
    this.version = version;
    this.flexible = flexible;
  }

  /** Adds a function and returns its name. */
  define(parameters: string, body: string): string {
    const name = `f${this.#functions.length}`;
    this.#functions.push(`function ${name}(${parameters}) {\n${body}\n}`);
    return name;
  }

  link<T>(entry: string): T {
    const source = `'use strict';\n${this.#functions.join('\n')}\nreturn ${entry};`;
    return new Function('NO_BYTES', source)(Buffer.alloc(0));
  }

  has(field: Field): boolean {
    return includesVersion(field.versions, this.version);
  }

  allowsNull(field: Field): boolean {
    return includesVersion(field.nullable, this.version);
  }

  taggedFields(fields: Fields): [string, Field][] {
    const tagged = Object.entries(fields).filter(([, field]) => field.tag !== undefined && this.has(field));
    return tagged.sort(([, a], [, b]) => (a.tag ?? 0) - (b.tag ?? 0));
  }

  isInline(field: Field): boolean {
    return field.tag === undefined && this.has(field);
  }
}

function objectSource(fields: Fields, sourceOf: (field: Field) => string): string {
  const properties = Object.entries(fields).map(([name, field]) => `${name}: ${sourceOf(field)}`);
  return `{ ${properties.join(', ')} }`;
}

function emptySource(field: Field): string {
  switch (field.type) {
    case 'struct':
      return objectSource(field.fields, defaultSource);
    case 'array':
      return '[]';
    case 'bytes':
    case 'records':
      return 'NO_BYTES';
    case 'string':
      return "''";
    case 'uuid':
      return `'${ZERO_UUID}'`;
    case 'bool':
      return 'false';
    default:
      return '0';
  }
}

function defaultSource(field: Field): string {
  return field.default === undefined ? emptySource(field) : JSON.stringify(field.default);
}

function elementField(type: ScalarType): Field {
  return { type, versions: '0+' };
}

function readValueSource(program: Program, field: Field): string {
  const length = (classic: string): string => `r.${program.flexible ? 'compactLength' : classic}()`;
  const nullable = program.allowsNull(field);
  switch (field.type) {
    case 'struct': {
      const read = `${defineStructReader(program, field.fields)}(r)`;
      return nullable ? `(r.int8() < 0 ? null : ${read})` : read;
    }
    case 'array': {
      const readElement =
        typeof field.element === 'string'
          ? program.define('r', `return ${readValueSource(program, elementField(field.element))};`)
          : defineStructReader(program, field.element);
      return `r.array(${length('int32')}, ${nullable}, ${readElement})`;
    }
    case 'string':
      return `r.string(${length('int16')}, ${nullable})`;
    case 'bytes':
    case 'records':
      return `r.${field.type}(${length('int32')}, ${nullable})`;
    default:
      return `r.${field.type}()`;
  }
}

function readTagsSource(program: Program, fields: Fields): string {
  if (!program.flexible) return '';
  const cases = program
    .taggedFields(fields)
    .map(([name, field]) => `if (tag === ${field.tag}) m.${name} = ${readValueSource(program, field)};`);
  if (cases.length === 0) return 'r.taggedFields();';
  return `r.taggedFields(m, ${program.define('r, m, tag', cases.join('\n'))});`;
}

function defineStructReader(program: Program, fields: Fields): string {
  const literal = objectSource(fields, (field) =>
    program.isInline(field) ? readValueSource(program, field) : defaultSource(field),
  );
  return program.define('r', `const m = ${literal};\n${readTagsSource(program, fields)}\nreturn m;`);
}

function writeValueSource(program: Program, field: Field, value: string): string {
  switch (field.type) {
    case 'struct': {
      const write = `${defineStructWriter(program, field.fields)}(w, ${value})`;
      return program.allowsNull(field) ? `(${value} === null ? w.int8(-1) : (w.int8(1), ${write}))` : write;
    }
    case 'array': {
      const writeElement =
        typeof field.element === 'string'
          ? program.define('w, v', writeValueSource(program, elementField(field.element), 'v'))
          : defineStructWriter(program, field.element);
      return `w.array(${value}, ${program.flexible}, ${writeElement})`;
    }
    case 'string':
      return `w.string(${value}, ${program.flexible})`;
    case 'bytes':
    case 'records':
      return `w.bytes(${value}, ${program.flexible})`;
    default:
      return `w.${field.type}(${value})`;
  }
}

function propertySource(program: Program, name: string, field: Field): string {
  if (program.allowsNull(field)) return `(m.${name} === undefined ? ${defaultSource(field)} : m.${name})`;
  return `(m.${name} ?? ${field.default === null ? emptySource(field) : defaultSource(field)})`;
}

/** A tagged field is left out when it holds its default. */
function isSetSource(name: string, field: Field): string {
  const isDefault =
    field.type === 'array' && field.default === undefined ? '?.length === 0' : ` === ${defaultSource(field)}`;
  const isGiven = `m.${name} !== undefined`;
  return field.type === 'struct' ? `(${isGiven})` : `(${isGiven} && !(m.${name}${isDefault}))`;
}

function writeTagsSource(program: Program, fields: Fields): string[] {
  if (!program.flexible) return [];
  const tagged = program.taggedFields(fields);
  const count = ['0', ...tagged.map(([name, field]) => isSetSource(name, field))].join(' + ');
  const writes = tagged.map(([name, field]) => {
    const writeValue = writeValueSource(program, field, propertySource(program, name, field));
    return `if ${isSetSource(name, field)} w.taggedField(${field.tag}, (w) => ${writeValue})`;
  });
  return [`w.unsignedVarint(${count})`, ...writes];
}

function defineStructWriter(program: Program, fields: Fields): string {
  const writes = Object.entries(fields)
    .filter(([, field]) => program.isInline(field))
    .map(([name, field]) => writeValueSource(program, field, propertySource(program, name, field)));
  return program.define('w, m', [...writes, ...writeTagsSource(program, fields)].join(';\n'));
}

export function compileReader(fields: Fields, version: number, flexible: boolean): ReadMessage {
  const program = new Program(version, flexible);
  return program.link(defineStructReader(program, fields));
}

export function compileWriter(fields: Fields, version: number, flexible: boolean): WriteMessage {
  const program = new Program(version, flexible);
  return program.link(defineStructWriter(program, fields));
}
