"""`abc`. Abstract classes are common bases, and change nothing in the classes that derive from them."""

from .target import unknown


class ABCMeta(type):
    def register(cls, subclass: object) -> object:
        return subclass

    def __instancecheck__(cls, instance: object) -> bool:
        return unknown


class ABC(metaclass=ABCMeta): ...


def abstractmethod(function: object) -> object:
    return function


abstractproperty, abstractclassmethod, abstractstaticmethod = property, classmethod, staticmethod
