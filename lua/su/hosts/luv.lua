--- The host adapter for luv, as in Neovim. A request made in any coroutine yields it, and the loop resumes it.
local scheduler = require "su.runtime.scheduler"

---@return table
local function default_uv()
  local vim = rawget(_G, "vim")
  if vim then
    return vim.uv or vim.loop or require "luv"
  end
  return (require "luv")
end

---@param uv? table By default Neovim's own, else the luv module.
---@return su.Host
return function(uv)
  uv = uv or default_uv()
  local poll
  local woken = {}

  -- On a turn of their own, since they are woken in the middle of a step.
  local function resume_woken()
    local threads = woken
    woken = {}
    for _, thread in ipairs(threads) do
      local fine, problem = coroutine.resume(thread)
      if not fine then
        scheduler.report(debug.traceback(thread, tostring(problem)))
      end
    end
  end

  local function wake(thread)
    woken[#woken + 1] = thread
    if #woken == 1 then
      local timer = uv.new_timer()
      timer:start(0, 0, function()
        timer:close()
        resume_woken()
      end)
    end
  end

  return {
    start = function(descriptor, step)
      poll = uv.new_poll(descriptor)
      poll:start("r", function() step() end)
    end,
    stop = function()
      poll:close()
    end,
    waiter = function()
      local thread, is_main = coroutine.running()
      if thread and not is_main and coroutine.isyieldable() then
        return coroutine.yield, function() wake(thread) end
      end
    end,
  }
end
