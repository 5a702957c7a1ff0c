package dev.tfxla.internal.runtime;

import java.util.Arrays;
import java.util.Optional;
import java.util.regex.Pattern;

/** The usual faults of a model that loads and then fails, and their fixes. */
enum ModelAdvice {
  EMPTY_TABLE(
      "Table not initialized",
      "Nothing fills a lookup table as the model loads. Export it again with"
          + " main_op=tf.compat.v1.tables_initializer(), or with the table as an attribute of the"
          + " saved object."),
  PYTHON_CODE(
      "'(Eager)?PyFunc(Stateless)?'",
      "The model calls Python code, which is not saved with it. Replace tf.py_function and"
          + " tf.numpy_function with TensorFlow ops, and export it again."),
  VALUE_SIZED(
      "must be a compile-time constant",
      "In compiled code, a size depends on values. Export the model with a fixed size there, or"
          + " strip it with tfxla-rewrite, or load it with XlaMode.OFF."),
  CUDNN_ONLY(
      "No (OpKernel was registered to support Op|registered) 'CudnnRNN",
      "A recurrent layer runs on cuDNN only, and so needs a GPU. Export the model with no GPU"
          + " visible, or with use_cudnn=False."),
  NEWER_JAX(
      "Cannot deserialize computation|XlaCallModuleOp with version \\d+ is not supported",
      "The jax2tf module is too new for this TensorFlow Java. Strip it with tfxla-rewrite,"
          + " or use a newer release. tfxla inspect names one that runs it."),
  VARIABLE_ELSEWHERE(
      "Trying to access resource .* located in device",
      "Compiled code uses a variable that is on another device, as int32 ones are on a GPU. Make"
          + " the variable that TensorFlow names int64, or strip the model with tfxla-rewrite.");

  private final Pattern symptom;
  private final String text;

  ModelAdvice(String symptom, String text) {
    this.symptom = Pattern.compile(symptom);
    this.text = text;
  }

  static Optional<String> about(String message) {
    return Arrays.stream(values())
        .filter(advice -> advice.symptom.matcher(message).find() && !message.contains(advice.text))
        .map(advice -> advice.text)
        .findFirst();
  }
}
