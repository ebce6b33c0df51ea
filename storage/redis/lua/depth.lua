local function call() end
