/** As Java prints an address that has no name, which is what tools expect. */
export function describedHost(address: string): string {
  return `/${address}`;
}
