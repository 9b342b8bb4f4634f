import { join } from 'node:path';
import t from 'tap';
import { type Api, type Field, type Fields, rangeOf, ZERO_UUID } from '../../protocols/kafka/wire/schema.ts';
import { servedApis } from '../../protocols/kafka/wire/test-support/served-apis.ts';
import { installKafka, KAFKA_VERSION } from '../peers/kafka.ts';
import { requireProgram, runProgram } from '../support/programs.ts';
import { range } from '../support/target.ts';

/** Every way in which a declaration departs from Kafka's schema on purpose, with the reason. */
const EXCEPTIONS = new Map<string, string>([
  ['Produce versions is 0-13, not 3-13', 'Kafka advertises these too, because librdkafka compresses only then'],
  ['AddPartitionsToTxn versions is 0-3, not 0-5', "later versions are sent only between Kafka's brokers"],
  ['EndTxn versions is 0-4, not 0-5', 'version 5 belongs to transaction.version 2, which is not offered'],
]);

interface KafkaField {
  name: string;
  type: string;
  versions: string;
  nullableVersions?: string;
  taggedVersions?: string;
  flexibleVersions?: string;
  tag?: number | string;
  default?: string | number | boolean;
  fields?: KafkaField[];
}

interface KafkaSchema {
  apiKey: number;
  validVersions: string;
  latestVersionUnstable?: boolean;
  flexibleVersions: string;
  fields: KafkaField[];
  commonStructs?: { name: string; fields: KafkaField[] }[];
}

/** Such as `topics.name type` and `string`. Both sides are reduced to these, and then compared. */
type Fact = [subject: string, value: unknown];
/** Which of the served versions lie in a range. Kafka's ranges also cover versions that it has dropped. */
type Served = (versions: string | undefined) => string;

const EMPTY_VALUES: Record<string, unknown> = { bool: false, string: '', uuid: ZERO_UUID };

requireProgram('unzip', 'install it, for example with `apt install unzip`');
const jar = join(await installKafka(), 'libs', `kafka-clients-${KAFKA_VERSION}.jar`);

async function readSchema(name: string): Promise<KafkaSchema> {
  const { stdout } = await runProgram({ command: 'unzip', args: ['-p', jar, `common/message/${name}.json`] });
  return JSON.parse(stdout.replace(/^\s*\/\/.*$/gm, ''));
}

function versionsIn(versions: string | undefined, highest: number): number[] {
  if (versions === undefined || versions === 'none') return [];
  const { min, max } = rangeOf(versions as Api['versions']);
  return range(Math.min(max, highest) + 1).slice(min);
}

const spanOf = (versions: number[]) => (versions.length === 0 ? 'none' : `${versions[0]}-${versions.at(-1)}`);

function servedBy(api: Api): Served {
  const { min, max } = rangeOf(api.versions);
  return (versions) => spanOf(versionsIn(versions, max).filter((version) => version >= min));
}

function defaultOf(type: string, given: unknown): unknown {
  if (given === null || given === 'null') return null;
  if (/^(u?int|float)/.test(type)) return Number(given ?? 0);
  return String(given ?? EMPTY_VALUES[type] ?? 'empty');
}

function fieldFacts(path: string, field: KafkaField, served: Served): Fact[] {
  return [
    [`${path} type`, field.type],
    [`${path} versions`, served(field.versions)],
    [`${path} nullable`, served(field.nullableVersions)],
    [`${path} tag`, field.tag === undefined ? 'none' : `${field.tag} in ${served(field.taggedVersions)}`],
    [`${path} default`, defaultOf(field.type, field.default)],
    [`${path} flexible`, field.flexibleVersions ?? 'as the message'],
  ];
}

function factsOf(path: string, fields: KafkaField[], served: Served): Fact[] {
  const present = fields.filter((field) => served(field.versions) !== 'none');
  return [
    [`${path} fields`, present.map(({ name }) => name).join()],
    ...present.flatMap((field) => [
      ...fieldFacts(`${path}.${field.name}`, field, served),
      ...(field.fields ? factsOf(`${path}.${field.name}`, field.fields, served) : []),
    ]),
  ];
}

/** Kafka's fields with names in camelCase, and with structures in place of their names. */
function theirFields(fields: KafkaField[], schema: KafkaSchema): KafkaField[] {
  return fields.map((field) => {
    const common = schema.commonStructs?.find(({ name }) => name === field.type.replace('[]', ''));
    const inner = field.fields ?? common?.fields;
    return {
      ...field,
      name: field.name.replace(/^./, (first) => first.toLowerCase()),
      type: inner ? field.type.replace(/\w+/, 'struct') : field.type,
      fields: inner && theirFields(inner, schema),
    };
  });
}

function shapeOf(field: Field): Pick<KafkaField, 'type' | 'fields'> {
  if (field.type === 'struct') return { type: 'struct', fields: ourFields(field.fields) };
  if (field.type !== 'array') return { type: field.type };
  const { element } = field;
  return typeof element === 'string' ? { type: `[]${element}` } : { type: '[]struct', fields: ourFields(element) };
}

function ourFields(fields: Fields): KafkaField[] {
  return Object.entries(fields).map(([name, field]) => ({
    name,
    ...shapeOf(field),
    versions: field.versions,
    nullableVersions: field.nullable,
    tag: field.tag,
    taggedVersions: field.versions,
    default: field.default === null ? 'null' : field.default,
  }));
}

function differencesBetween(ours: Fact[], theirs: Fact[]): string[] {
  const expected = new Map(theirs);
  // A field that only one side has shows in its parent's list of fields.
  return ours
    .filter(([subject, value]) => expected.has(subject) && expected.get(subject) !== value)
    .map(([subject, value]) => `${subject} is ${value}, not ${expected.get(subject)}`);
}

async function differencesOf(api: Api): Promise<string[]> {
  const [request, response] = [await readSchema(`${api.name}Request`), await readSchema(`${api.name}Response`)];
  const served = servedBy(api);
  const valid = versionsIn(request.validVersions, Number.POSITIVE_INFINITY);
  const ours: Fact[] = [
    [`${api.name} key`, api.key],
    [`${api.name} versions`, served(api.versions)],
    [`${api.name} flexible`, served(api.flexibleVersions)],
    ...factsOf(`${api.name}Request`, ourFields(api.request), served),
    ...factsOf(`${api.name}Response`, ourFields(api.response), served),
  ];
  return differencesBetween(ours, [
    [`${api.name} key`, request.apiKey],
    [`${api.name} versions`, spanOf(request.latestVersionUnstable ? valid.slice(0, -1) : valid)],
    [`${api.name} flexible`, served(request.flexibleVersions)],
    ...factsOf(`${api.name}Request`, theirFields(request.fields, request), served),
    ...factsOf(`${api.name}Response`, theirFields(response.fields, response), served),
  ]);
}

const apis = await servedApis();

t.test("every served message is declared as in Kafka's schemas", async (t) => {
  const unused = new Set(EXCEPTIONS.keys());
  for (const api of apis) {
    const differences = await differencesOf(api);
    for (const difference of differences) unused.delete(difference);
    const unexplained = differences.filter((difference) => !EXCEPTIONS.has(difference));
    t.strictSame(unexplained, [], api.name);
  }
  t.strictSame([...unused], [], 'every exception is still needed');
});

t.test('a wrong declaration is noticed', async (t) => {
  const api = apis.find(({ name }) => name === 'ApiVersions') as Api;
  const errorCode: Field = { type: 'int32', versions: '1+', nullable: '2+', tag: 9, default: 1 };
  const wrong: Api = { ...api, key: 1, flexibleVersions: '2+', request: {}, response: { ...api.response, errorCode } };
  t.strictSame(await differencesOf(wrong), [
    'ApiVersions key is 1, not 18',
    'ApiVersions flexible is 2-4, not 3-4',
    'ApiVersionsRequest fields is , not clientSoftwareName,clientSoftwareVersion',
    'ApiVersionsResponse.errorCode type is int32, not int16',
    'ApiVersionsResponse.errorCode versions is 1-4, not 0-4',
    'ApiVersionsResponse.errorCode nullable is 2-4, not none',
    'ApiVersionsResponse.errorCode tag is 9 in 1-4, not none',
    'ApiVersionsResponse.errorCode default is 1, not 0',
  ]);
});
