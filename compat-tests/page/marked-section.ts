/** Replaces what stands between the page's two comments of this name. */
export function withTable(page: string, name: string, table: string): string {
  const section = new RegExp(`<!-- ${name} -->.*<!-- /${name} -->`, 's');
  if (!section.test(page)) throw new Error(`the page has no section "${name}"`);
  return page.replace(section, () => `<!-- ${name} -->\n${table.trim()}\n<!-- /${name} -->`);
}
