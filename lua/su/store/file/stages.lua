--- A script may fill a table in one crawl's handlers, and start later crawls from it. If those handlers do not run
--- again, the table stays empty. This tells which crawls may lack their rows for that reason, and not by an edit.

--- A crawl that the script itself has begun in this pass.
---@class su.Stage
---@field has_rows boolean
---@field reads_file boolean
---@field has_skipped? boolean Some of its handlers have not run again.
---@field has_records? boolean

---@class su.Stages
---@field private begun su.Stage[]
local Stages = {}
Stages.__index = Stages

---@return su.Stages
function Stages.new()
  return setmetatable({ begun = {} }, Stages)
end

--- Returns the crawl's number among the stages, unless a handler runs it.
---@param wish su.FrontierWish
---@return integer?
function Stages:begin(wish)
  if wish.within then
    return nil
  end
  table.insert(self.begun, { has_rows = wish.first_rows[1] ~= nil, reads_file = wish.path ~= nil })
  return #self.begun
end

---@param number? integer
---@param outcome su.Outcome
function Stages:add(number, outcome)
  local stage = self.begun[number]
  if stage and not outcome.error then
    stage.has_skipped = stage.has_skipped or outcome.claim.earlier ~= nil
    stage.has_records = stage.has_records or outcome.records[1] ~= nil
  end
end

--- Those are the ones with no rows at all after handlers were skipped, and all that follow a crawl with no records,
--- whose handlers can only have collected.
---@return integer[] begun
---@return integer? first_unbegun If it is so of those that the script has not come to, too.
function Stages:starved()
  local starved, after_skipping, after_collecting = {}, false, false
  for number, stage in ipairs(self.begun) do
    if not stage.reads_file and (after_collecting or after_skipping and not stage.has_rows) then
      table.insert(starved, number)
    end
    after_skipping = after_skipping or stage.has_skipped == true
    after_collecting = after_collecting or stage.has_skipped == true and not stage.has_records
  end
  return starved, after_collecting and #self.begun + 1 or nil
end

return Stages
