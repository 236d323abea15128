--- libuv through luv, as in Neovim. A request made in any coroutine yields it, and the loop resumes it.
local scheduler = require "su.scheduler"

---@param uv? table By default Neovim's own, else the luv module.
---@return su.Host
return function(uv)
  local vim = rawget(_G, "vim")
  uv = uv or vim and (vim.uv or vim.loop) or require "luv"
  local poll
  local woken = {}

  return {
    start = function(descriptor, step)
      poll = uv.new_poll(descriptor)
      poll:start("r", function()
        step()
        -- Resumed here and not in `wake`, which is called in the middle of a step.
        while woken[1] do
          local batch = woken
          woken = {}
          for _, thread in ipairs(batch) do
            local fine, problem = coroutine.resume(thread)
            if not fine then
              scheduler.report(debug.traceback(thread, tostring(problem)))
            end
          end
        end
      end)
    end,
    stop = function()
      poll:close()
    end,
    waiter = function()
      local thread, is_main = coroutine.running()
      if thread and not is_main and coroutine.isyieldable() then
        return coroutine.yield, function()
          woken[#woken + 1] = thread
        end
      end
    end,
  }
end
