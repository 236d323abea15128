-- Writes an output from records that came out of order, as the end of a job does.
-- Usage: su-lua bench/formats/render.lua OUTPUT JOURNAL
local Destination = require "su.formats.destination"

local destination = Destination.open(arg[1])
for chunk in io.lines(arg[2], 65536) do
  destination.journal:append { chunk }
end
destination:render()
destination:close(false)
