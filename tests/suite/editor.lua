-- Drives `ltlc lsp` from Neovim, set up as the manual says, and writes what it sees to seen.json.

-- Neovim 0.7, which Debian 12 has, lacks `vim.lsp.start`.
vim.lsp.start = vim.lsp.start or function(config)
  vim.lsp.buf_attach_client(0, vim.lsp.start_client(config))
end

local seen = {}

local function diagnostics(count)
  assert(vim.wait(60000, function() return #vim.diagnostic.get(0) == count end), vim.inspect(vim.diagnostic.get(0)))
  return vim.tbl_map(function(it) return { it.lnum, it.col, it.end_col, it.message } end, vim.diagnostic.get(0))
end

-- Asks with the cursor on the start of the first match of `pattern`.
local function ask(method, pattern)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(pattern) > 0, pattern)
  local params = vim.lsp.util.make_position_params(0, "utf-16")
  params.options = { tabSize = 8, insertSpaces = false }
  local _, answer = next(vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, 60000))
  assert(not answer.error, vim.inspect(answer))
  return answer.result
end

local function definition(pattern)
  local place = ask("definition", pattern)
  return { vim.fn.fnamemodify(vim.uri_to_fname(place.uri), ":t"), place.range.start.line, place.range.start.character }
end

local function session()
  dofile(os.getenv("SETUP"))
  vim.cmd("edit main.ltl")
  vim.bo.filetype = vim.bo.filetype == "" and "ltl" or vim.bo.filetype
  seen.opened = diagnostics(2)
  seen.hover = vim.tbl_map(function(pattern) return ask("hover", pattern).contents.value end, { "soon(", "BD", "v\\[0", "pour)" })
  seen.definition = vim.tbl_map(definition, { "soon(", "v\\[0", "x\\[i", "i\\]$", "pour)", "F \\zsy" })
  local items = ask("completion", "pu\\zsor")
  seen.atoms = vim.tbl_map(function(it) return it.label end, vim.tbl_filter(function(it) return it.kind == 20 end, items))
  seen.broken_is_formatted = ask("formatting", "rule") ~= nil

  vim.cmd("%s/puor/pour/")
  seen.typed = diagnostics(1)
  vim.cmd("g/always/d")
  diagnostics(0)
  vim.lsp.util.apply_text_edits(ask("formatting", "rule"), vim.api.nvim_get_current_buf(), "utf-16")
  seen.formatted = vim.api.nvim_buf_get_lines(0, 0, -1, true)
  vim.fn.writefile({ vim.json.encode(seen) }, "seen.json")
end

local ok, why = pcall(session)
io.stderr:write(ok and "" or tostring(why))
vim.cmd(ok and "qall!" or "cquit")
