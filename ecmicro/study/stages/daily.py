from ecmicro.study.workspace import Stage

STAGES: list[Stage] = []
