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
