vim.filetype.add({ extension = { ltl = "ltl" } })
vim.api.nvim_create_autocmd("FileType", {
  pattern = "ltl",
  callback = function()
    vim.bo.commentstring = "# %s"
    vim.lsp.start({ name = "ltlc", cmd = { "ltlc", "lsp" } })
  end,
})
