import { createRequire } from "node:module";

// `make lint` installs these under .cache/: in the root, `go test ./...` would find Go files among them.
const require = createRequire(new URL(".cache/eslint/", import.meta.url));
const js = require("@eslint/js");
const globals = require("globals");

export default [
  { ignores: [".cache/", ".venv/"] },
  js.configs.recommended,
  {
    files: ["**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-eval": "error", "no-var": "error", "prefer-const": "error" },
  },
  { files: ["eslint.config.mjs"], languageOptions: { globals: globals.node } },
];
