/**
 * The vocabulary in which Kafka's messages are declared. A declaration is plain data that follows Kafka's own schema:
 * the same field names in camelCase, in wire order, with the same version ranges.
 */

/** `'3+'`, `'0-12'` or `'4'`. */
export type Versions = `${number}+` | `${number}-${number}` | `${number}`;

export interface VersionRange {
  readonly min: number;
  readonly max: number;
}

export function rangeOf(versions: Versions): VersionRange {
  const min = Number.parseInt(versions, 10);
  if (versions.endsWith('+')) return { min, max: Number.POSITIVE_INFINITY };
  return { min, max: Number(versions.slice(versions.indexOf('-') + 1)) };
}

export function includesVersion(versions: Versions | undefined, version: number): boolean {
  if (versions === undefined) return false;
  const { min, max } = rangeOf(versions);
  return version >= min && version <= max;
}

interface ScalarValues {
  bool: boolean;
  int8: number;
  int16: number;
  int32: number;
  /** Exact up to 2^53. */
  int64: number;
  float64: number;
  string: string;
  /** In its text form, with hyphens. */
  uuid: string;
  /** Read as a copy, which is safe to keep. */
  bytes: Buffer;
  /** Read as a view of the frame. */
  records: Buffer;
}

export type ScalarType = keyof ScalarValues;

export const ZERO_UUID = '00000000-0000-0000-0000-000000000000';

export interface FieldOptions {
  /** The versions in which the value may be null. In the others, null is written as the empty value. */
  readonly nullable?: Versions;
  /** Makes this a tagged field in all of its versions. */
  readonly tag?: number;
  /** Stands in where a version lacks the field or a writer leaves it out. Otherwise that is 0, false or empty. */
  readonly default?: number | boolean | string | null;
}

export type Field = FieldOptions & { readonly versions: Versions } & (
    | { readonly type: ScalarType }
    | { readonly type: 'array'; readonly element: ScalarType | Fields }
    | { readonly type: 'struct'; readonly fields: Fields }
  );

export interface Fields {
  readonly [name: string]: Field;
}

type NoOptions = Record<never, never>;

type ScalarDeclarer<T extends ScalarType> = <const V extends Versions, const O extends FieldOptions = NoOptions>(
  versions: V,
  options?: O,
) => { readonly type: T; readonly versions: V } & NoInfer<O>;

function scalar<T extends ScalarType>(type: T): ScalarDeclarer<T> {
  return (versions, options) => Object.assign({ type, versions }, options);
}

export const bool = scalar('bool');
export const int8 = scalar('int8');
export const int16 = scalar('int16');
export const int32 = scalar('int32');
export const int64 = scalar('int64');
export const float64 = scalar('float64');
export const string = scalar('string');
export const uuid = scalar('uuid');
export const bytes = scalar('bytes');
export const records = scalar('records');

/** An array of scalars, as in `array('0+', 'int32')`, or of structures, as in `array('0+', { name: string('0+') })`. */
export function array<
  const V extends Versions,
  E extends ScalarType | Fields,
  const O extends FieldOptions = NoOptions,
>(
  versions: V,
  element: E,
  options?: O,
): { readonly type: 'array'; readonly versions: V; readonly element: E } & NoInfer<O> {
  return Object.assign({ type: 'array' as const, versions, element }, options);
}

/** Kafka lays out a structure that is both tagged and nullable in yet another way, which no request of a client needs. */
type StructOptions =
  | { readonly tag?: number; readonly nullable?: never }
  | { readonly tag?: never; readonly nullable: Versions; readonly default?: null };

/** One nested structure. */
export function struct<const V extends Versions, F extends Fields, const O extends StructOptions = NoOptions>(
  versions: V,
  fields: F,
  options?: O,
): { readonly type: 'struct'; readonly versions: V; readonly fields: F } & NoInfer<O> {
  return Object.assign({ type: 'struct' as const, versions, fields }, options);
}

export interface Api {
  readonly name: string;
  readonly key: number;
  /** The versions that are served and advertised. */
  readonly versions: `${number}-${number}` | `${number}`;
  /** The versions with compact lengths and tagged fields. */
  readonly flexibleVersions?: Versions;
  readonly request: Fields;
  readonly response: Fields;
}

export function defineApi<A extends Api>(api: A): A {
  return api;
}

type NullOf<F> = F extends { readonly nullable: Versions } ? null : never;

type DecodedValue<F> = F extends { readonly element: infer E }
  ? (E extends ScalarType ? ScalarValues[E] : Decoded<E>)[]
  : F extends { readonly fields: infer S }
    ? Decoded<S>
    : F extends { readonly type: infer T extends ScalarType }
      ? ScalarValues[T]
      : never;

/** What a reader gives: every field, with defaults for those that the version lacks. */
export type Decoded<S> = { -readonly [K in keyof S]: DecodedValue<S[K]> | NullOf<S[K]> };

type EncodableValue<F> = F extends { readonly element: infer E }
  ? readonly (E extends ScalarType ? ScalarValues[E] : Encodable<E>)[]
  : F extends { readonly fields: infer S }
    ? Encodable<S>
    : F extends { readonly type: 'records' }
      ? Buffer | readonly Buffer[]
      : DecodedValue<F>;

type RequiredNames<S> = {
  [K in keyof S]: S[K] extends { readonly default: unknown } | { readonly tag: number }
    ? never
    : S[K] extends { readonly versions: '0+' }
      ? K
      : never;
}[keyof S];

/** What a writer takes. Only fields that are in every version and have no default must be given. */
export type Encodable<S> = { readonly [K in RequiredNames<S>]: EncodableValue<S[K]> | NullOf<S[K]> } & {
  readonly [K in Exclude<keyof S, RequiredNames<S>>]?: EncodableValue<S[K]> | NullOf<S[K]>;
};

/** A request as its handler receives it. */
export type RequestOf<A extends Api> = Decoded<A['request']>;
/** A response as its handler returns it. Fields that the request's version lacks are not written. */
export type ResponseOf<A extends Api> = Encodable<A['response']>;
