/**
 * Everything that the local store asks of a file system, so that a test can put a simulated one under it. Failures are
 * Node's system errors, with a `code`.
 *
 * The store assumes no more than POSIX promises. Until `DiskFile.sync`, a power cut may keep any part of a file's
 * writes. Until `syncDirectory`, it may undo any change to a directory's names, though a rename is all or nothing.
 */
export interface Disk {
  /** Creates the directory and any missing parent, durably. */
  makeDirectory(path: string): Promise<void>;
  list(directory: string): Promise<string[]>;
  syncDirectory(path: string): Promise<void>;
  space(directory: string): Promise<DiskSpace>;
  /** `create` fails if the file exists, and the others if it does not. Every mode can read. */
  open(path: string, mode: 'create' | 'read' | 'write'): Promise<DiskFile>;
  /** Within one directory. Replaces `to`. */
  rename(from: string, to: string): Promise<void>;
  /** Gives a file a second name. False where that cannot be done, as between two file systems. */
  link(from: string, to: string): Promise<boolean>;
  /** A missing file is no error. */
  remove(path: string): Promise<void>;
}

export interface DiskSpace {
  /** The same for all directories of one file system. */
  readonly device: number;
  /** What this user may still write, a quota aside. */
  readonly freeBytes: number;
}

export interface DiskFile {
  /** For another thread to read from, where this is a real file. */
  readonly descriptor?: number;
  size(): Promise<number>;
  /** Fills `target`, and resolves to the bytes read, which are fewer only at the end of the file. */
  read(target: Buffer, position: number): Promise<number>;
  /** Writes all of `parts`, or fails, perhaps after writing some. */
  write(parts: readonly Buffer[], position: number): Promise<void>;
  truncate(sizeBytes: number): Promise<void>;
  /** Makes the file's contents and size durable, but not its name. */
  sync(): Promise<void>;
  /** The caller first waits for its other calls on this file. */
  close(): Promise<void>;
}
