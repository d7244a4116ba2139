"""What a command tells people: an HTML report and a summary for the terminal.

Each kind of model has a module here, whose `describe_fit` and `describe_placed` read only a
result's tables, metrics and settings. So a report can be made again from its folder.
"""
