import { MAX_SHOWN_BYTES } from '../../admin/limits.ts';
import type { BacklogMessageQuery, Bytes, Message, MessagePage } from '../../admin/types.ts';
import { counted } from '../../printable.ts';
import { progressLine } from '../output/progress.ts';

export type Browse = (query: BacklogMessageQuery) => Promise<MessagePage>;

export const bufferOf = ({ encoding, data }: Bytes): Buffer => Buffer.from(data, encoding);

/** Asks again, for fewer and longer values, where a page has any that is cut. */
export function withWholeValues(browse: Browse): Browse {
  return async (query) => {
    const page = await browse(query);
    const cut = page.messages.filter(({ isCut }) => isCut).map(({ valueBytes }) => valueBytes);
    return cut.length === 0 ? page : browse({ ...query, maxValueBytes: Math.min(MAX_SHOWN_BYTES, Math.max(...cut)) });
  };
}

/** The matches of a search, which may take many requests, a page at a time. No page is empty. */
export async function* pagesOf(browse: Browse, query: BacklogMessageQuery): AsyncGenerator<readonly Message[]> {
  const showProgress = progressLine();
  let scanned = 0;
  let after: string | undefined;
  do {
    const page = await browse({ ...query, after });
    scanned += page.scanned;
    if (page.messages.length > 0) yield page.messages;
    else showProgress(() => `Searched ${counted(scanned, 'message')}`);
    after = page.next ?? undefined;
  } while (after !== undefined);
}
