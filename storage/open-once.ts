/** Gives every caller the same promise for `key`. A failure is forgotten, so that a later call tries again. */
export function openOnce<Key, T>(opened: Map<Key, Promise<T>>, key: Key, open: () => Promise<T>): Promise<T> {
  const known = opened.get(key);
  if (known) return known;
  const opening = open();
  opened.set(key, opening);
  opening.catch(() => {
    if (opened.get(key) === opening) opened.delete(key);
  });
  return opening;
}

/** Closes what `openOnce` gave, once it is open. One that failed to open needs no closing. */
export async function closeOpening(opening: Promise<{ close(): unknown }> | undefined): Promise<void> {
  const opened = await opening?.catch(() => undefined);
  await opened?.close();
}
