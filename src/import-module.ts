/** Imports someone else's module. It is a file of its own because the build must keep it out of the bundle. */
export function importModule<Exports>(url: string): Promise<Exports> {
  return import(url);
}
