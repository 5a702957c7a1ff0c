/** Applies a SavedModel to a Spark Dataset. Start at {@link dev.tfxla.spark.XlaTransformer}. */
package dev.tfxla.spark;
