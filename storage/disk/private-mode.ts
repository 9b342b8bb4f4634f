/** For a folder with password hashes in it. Other users cannot enter it, whatever the modes of its files. */
export const PRIVATE_MODE = 0o700;
