//! Reads YAML as people and templates write it: an empty value is the key's default, and a number or a
//! boolean may be in quotes. This wraps the parser, so that its errors keep their lines and a password
//! such as `1.50` keeps its spelling.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, forward_to_deserialize_any};
use serde_json::Value;

pub(super) fn from_yaml<'de, T>(text: &'de str) -> Result<T, serde_yaml::Error>
where
    T: Default + Deserialize<'de> + Serialize,
{
    let default = &serde_json::to_value(T::default()).map_err(<serde_yaml::Error as de::Error>::custom)?;
    Setting { seed: PhantomData, default }.deserialize(serde_yaml::Deserializer::from_str(text))
}

/// Gives `seed` the value in the file, or `default` if the file has none. `default` also shows what shape to expect.
struct Setting<'a, S> {
    seed: S,
    default: &'a Value,
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Setting<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<S::Value, D::Error> {
        from.deserialize_option(self)
    }
}

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for Setting<'_, S> {
    type Value = S::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.default.is_object() { "keys with their values" } else { "a single value" })
    }

    fn visit_none<E: de::Error>(self) -> Result<S::Value, E> {
        self.seed.deserialize(self.default.clone()).map_err(E::custom)
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<S::Value, D::Error> {
        match self.default {
            Value::Object(_) => from.deserialize_map(self),
            Value::Array(_) => self.seed.deserialize(from),
            _ => from.deserialize_str(self),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<S::Value, A::Error> {
        let section = Section { entries, defaults: self.default, key: String::new() };
        self.seed.deserialize(MapAccessDeserializer::new(section))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<S::Value, E> {
        match text {
            "" => self.visit_none(),
            _ => self.seed.deserialize(Scalar(text)).map_err(E::custom),
        }
    }
}

/// A value without its quotes. It is read as a number or a boolean if the setting has that type.
struct Scalar<'a>(&'a str);

macro_rules! parsed {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
            match serde_yaml::from_str(self.0) {
                Ok(value @ (Value::Bool(_) | Value::Number(_))) => value.deserialize_any(visitor),
                _ => visitor.visit_str(self.0),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Scalar<'_> {
    type Error = serde_json::Error;

    parsed!(deserialize_bool deserialize_f32 deserialize_f64);
    parsed!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    parsed!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct newtype_struct seq tuple tuple_struct map struct
        identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_str(self.0)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_some(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        visitor.visit_enum(self.0.into_deserializer())
    }
}

struct Section<'a, A> {
    entries: A,
    defaults: &'a Value,
    /// The key whose value comes next.
    key: String,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Section<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.entries.next_key_seed(Key { seed, copy: &mut self.key })
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.entries.next_value_seed(Setting { seed, default: &self.defaults[&self.key] })
    }
}

/// Copies a key while `seed` reads it. `seed` reads straight from the parser, so that its error for an unknown key has
/// the key's line.
struct Key<'a, S> {
    seed: S,
    copy: &'a mut String,
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Key<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<S::Value, D::Error> {
        from.deserialize_str(self)
    }
}

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for Key<'_, S> {
    type Value = S::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<S::Value, E> {
        key.clone_into(self.copy);
        self.seed.deserialize(key.into_deserializer())
    }
}
