package dev.tfxla.internal.load;

import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.Text;
import java.io.EOFException;
import java.io.IOException;
import java.io.StringReader;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;

/** A JSON value that knows its field's name. Any fault is an IllegalArgumentException. */
final class Json {
  private final String name;
  private final JsonElement value;

  private Json(String name, JsonElement value) {
    this.name = name;
    this.value = value == null ? JsonNull.INSTANCE : value;
  }

  static Json parse(String text) {
    JsonReader reader = new JsonReader(new StringReader(text));
    reader.setStrictness(Strictness.STRICT);
    try {
      reader.peek(); // or an empty text would be read as null
      JsonElement value = JsonParser.parseReader(reader);
      reader.peek(); // which refuses anything after the value
      return new Json("the file", value);
    } catch (IOException | JsonParseException e) {
      throw new IllegalArgumentException("it " + faultIn(text, e, reader));
    }
  }

  private static String faultIn(String text, Exception e, JsonReader reader) {
    if (text.indexOf('\0') >= 0) {
      return "is not text in UTF-8";
    } else if (e instanceof EOFException
        || e.getCause() instanceof EOFException
        || e.getMessage().contains("Unterminated string")) {
      return text.trim().isEmpty() ? "is empty" : "ends early";
    }
    return e.getMessage().contains("Nesting limit")
        ? "is nested too deeply"
        : "is not JSON" + reader.toString().replaceAll("(?s)^JsonReader| path .*", "");
  }

  /** A number in the outermost object. The other fields may hold anything, at any depth. */
  static OptionalDouble skim(String text, String key) {
    JsonReader reader = new JsonReader(new StringReader(text));
    reader.setStrictness(Strictness.LENIENT);
    reader.setNestingLimit(1 << 20);
    try {
      for (reader.beginObject(); !reader.nextName().equals(key); ) {
        reader.skipValue();
      }
      return OptionalDouble.of(reader.nextDouble());
    } catch (IOException | IllegalStateException | NumberFormatException none) {
      return OptionalDouble.empty();
    }
  }

  Json get(String key) {
    return new Json(key, as(value.isJsonObject(), "an object").getAsJsonObject().get(key));
  }

  /** Empty for null, or for a missing field. */
  Optional<Json> optional() {
    return value.isJsonNull() ? Optional.empty() : Optional.of(this);
  }

  String text() {
    return as(value.isJsonPrimitive() && value.getAsJsonPrimitive().isString(), "text")
        .getAsString();
  }

  int integer() {
    boolean isNumber = value.isJsonPrimitive() && value.getAsJsonPrimitive().isNumber();
    double number = as(isNumber, "a whole number").getAsDouble();
    return (int) as(number == (int) number, "a whole number of 32 bits").getAsDouble();
  }

  boolean bool() {
    return as(value.isJsonPrimitive() && value.getAsJsonPrimitive().isBoolean(), "true or false")
        .getAsBoolean();
  }

  List<Json> list() {
    List<JsonElement> items = as(value.isJsonArray(), "a list").getAsJsonArray().asList();
    return Lists.map(items, item -> new Json(name, item));
  }

  int[] integers() {
    return list().stream().mapToInt(Json::integer).toArray();
  }

  Map<String, Json> fields() {
    return Maps.mapValues(
        as(value.isJsonObject(), "an object").getAsJsonObject().asMap(), Json::new);
  }

  private JsonElement as(boolean fits, String expected) {
    if (!fits) {
      String found = value.isJsonNull() ? " is missing, or null" : " is not " + expected;
      throw new IllegalArgumentException(Text.gist(name) + found);
    }
    return value;
  }
}
