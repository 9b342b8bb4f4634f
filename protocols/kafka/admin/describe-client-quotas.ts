import { clusterDenial } from '../authorization.ts';
import { defineHandler } from '../request-handler.ts';
import { array, bool, defineApi, float64, int8, int16, int32, string } from '../wire/schema.ts';
import { statusOf } from './items.ts';

export const DescribeClientQuotas = defineApi({
  name: 'DescribeClientQuotas',
  key: 48,
  versions: '0-1',
  flexibleVersions: '1+',
  request: {
    components: array('0+', {
      entityType: string('0+'),
      matchType: int8('0+'),
      match: string('0+', { nullable: '0+' }),
    }),
    strict: bool('0+'),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    errorCode: int16('0+'),
    errorMessage: string('0+', { nullable: '0+' }),
    entries: array(
      '0+',
      {
        entity: array('0+', { entityType: string('0+'), entityName: string('0+', { nullable: '0+' }) }),
        values: array('0+', { key: string('0+'), value: float64('0+') }),
      },
      { nullable: '0+' },
    ),
  },
});

/** No quota can be set, so there is none to list. `kafka-configs.sh` asks before it describes a user's credentials. */
export const describeClientQuotasHandler = defineHandler(DescribeClientQuotas, (_, context) => ({
  ...statusOf(clusterDenial(context, 'describe-configs'), context, { api: DescribeClientQuotas.name }),
  entries: [],
}));
