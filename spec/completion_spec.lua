-- Completion, in real shells and by the files that are installed.
local Terminal = require "spec.support.terminal"
local system = require "spec.support.system"

-- What is typed before a tab, and what the line then holds.
local CASES = {
  { "fet", "fetch" },
  { "--sim --plan pro stat", "--sim --plan pro status" },
  { "rec", "recipe.lua" },
  { "--max-cr", "--max-credits" },
  { "fetch --dry", "fetch --dry-run" },
  { "status --dry", "status --dry" },
  { "-q fetch https://a.test/ --extract p", "-q fetch https://a.test/ --extract product" },
  { "sim --lat", "sim --latency" },
  { "shell --provider z", "shell --provider zenrows" },
  { "--provider=z", "--provider=zenrows" },
  { "usage --plan ult", "usage --plan ultimate" },
  { "fetch --routes direct,stea", "fetch --routes direct,stealth_proxy" },
  { "fetch -i my", "fetch -i my list.csv" },
  { "show my", "show my list.csv" },
  { "fetch --timeout my", "fetch --timeout my" },
  { "completion z", "completion zsh" },
}

local SHELLS = {
  bash = { "bash --norc -i", "source %s/su-lua" },
  zsh = { "zsh -f -i", "bindkey -e; fpath=(%s $fpath); autoload compinit; compinit -u -D" },
}

for name, shell in pairs(SHELLS) do
  it(name .. " completes commands, flags, values and files #binary", function()
    system.write("recipe.lua", "")
    system.write("my list.csv", "")
    local terminal = Terminal.start(shell[1])
    terminal:type(shell[2]:format(system.root .. "/completion") .. "; echo $((6 * 7))\r", "42\r\n")
    for _, case in ipairs(CASES) do
      local line = terminal:type("su-lua " .. case[1] .. "\t\1echo $((6 * 7)) \r", "42 su%-lua ([^\r]*)\r\n")
      assert.equal(case[2], (line:gsub("=$", "")))
    end
  end)
end
