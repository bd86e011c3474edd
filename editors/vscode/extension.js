const { LanguageClient } = require("vscode-languageclient/node");

const client = new LanguageClient("ltlc", { command: "ltlc", args: ["lsp"] }, { documentSelector: [{ language: "ltl" }] });

exports.activate = () => client.start();
exports.deactivate = () => client.stop();
