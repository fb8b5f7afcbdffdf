from ecmicro.study.parts.base import Part


class Daily(Part):
    pass
