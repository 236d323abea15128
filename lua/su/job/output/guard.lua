--- Keeps a job from overwriting what it has not written itself.
local options = require "su.util.options"

local guard = {}

guard.NO_NEW_PAGE = "no new page has come"

---@param destination su.Destination
---@param what string
---@param advice? string
function guard.refuse(destination, what, advice)
  options.misuse(("%s %s. %s, or start again with --fresh."):format(
    destination.path or "the job", what, advice or "Choose another output"))
end

---@param destination su.Destination
---@param store su.Store
---@return boolean
function guard.csv_was_edited(destination, store)
  local size = destination:rendered_size()
  return size ~= nil and size ~= (tonumber(store:note("rendered")) or size)
end

--- After a kill there is no telling, so then it was not.
---@param destination su.Destination
---@param store su.Store
---@return boolean
function guard.was_edited(destination, store)
  local size = destination.journal.size
  return guard.csv_was_edited(destination, store) or size ~= (tonumber(store:note("closed")) or size)
end

--- Completes the output, and notes its size.
---@param destination su.Destination
---@param store su.Store
function guard.seal(destination, store)
  if destination.is_csv then
    store:set_note("rendered", nil)
    destination:render()
    store:set_note("rendered", ("%d"):format(destination:rendered_size()))
  end
  store:set_note("closed", ("%d"):format(destination.journal.size))
end

return guard
