import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  // Tests run in Node, and hand functions to the page.
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ["python/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["src/**/*.js"],
    languageOptions: { sourceType: "script", globals: { ...globals.browser, wasm_bindgen: "readonly", loadGlue: "readonly" } },
  },
];
