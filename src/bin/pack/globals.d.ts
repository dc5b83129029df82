// What host.js and start.js find when they run, beyond TypeScript's own idea of a browser.

/** The glue that wasm-bindgen writes, which stands before each of them. */
declare const wasm_bindgen: {
  (options: { module_or_path: BufferSource }): Promise<unknown>;
  initSync(options: { module: WebAssembly.Module }): unknown;
};

interface DataTransferItem {
  /** Only Chromium has it. */
  getAsFileSystemHandle?(): Promise<FileSystemHandle | null>;
}
